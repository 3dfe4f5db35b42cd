"""The files and recorded revisions of one deployment, compiled and checked together."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...core.connection import Connection
from ...core.errors import RefusedError
from ...core.plan import Action, Plan
from ...service.session import Session
from ..definitions import Definition, compiled_either, require_connections
from .naming import Recorded, resolve_revision
from .texts import as_last_deployed

if TYPE_CHECKING:
    from ...compiler.workflow import Compiled
    from ...nodes.catalog import Catalog


async def compile_all(
    session: Session, definitions: Sequence[Definition | Recorded]
) -> tuple[dict[str, "Compiled"], dict[str, Connection]]:
    """The workflows and the connections, each by name, or the errors of all the files."""
    from ...compiler.problems import DefinitionError, Problem
    from ...compiler.workflow import Compiled

    workflows: dict[str, Compiled] = {}
    connections: dict[str, Connection] = {}
    problems: list[Problem] = []
    for definition in definitions:
        if isinstance(definition, Recorded):
            definition = await _as_recorded(session, definition)
        try:
            found = await compiled_either(session, definition)
        except DefinitionError as error:
            problems += error.problems
            continue
        if isinstance(found, Compiled):
            if workflows.setdefault(found.plan.workflow, found).plan.revision != found.plan.revision:
                raise _defined_twice(f"workflow {found.plan.workflow}")
            continue
        for connection in found.connections:
            if connections.setdefault(connection.name, connection) != connection:
                raise _defined_twice(f"connection {connection.name}")
    if problems:
        raise DefinitionError(problems)
    await require_connections(session, workflows.values(), connections)
    return workflows, connections


def _defined_twice(what: str) -> RefusedError:
    return RefusedError(f"Two of the files define the {what}. Deploy one of them.")


async def _as_recorded(session: Session, named: Recorded) -> "Compiled":
    """Its logged plan. Compiled again, by a later release or with other nodes, it might be another."""
    from ...compiler.workflow import Compiled

    if re.fullmatch("[0-9]{1,3}", named.revision):  # meant as a count, it could match some id by chance
        message = (
            f"Revisions have ids, not numbers. For {named.workflow}@{named.revision}, give more of the id."
        )
        raise RefusedError(message, "ambiguous")
    store = await session.store()
    found = await as_last_deployed(store, await resolve_revision(store, named.workflow, named.revision))
    await asyncio.to_thread(_require_nodes, found.plan, session.catalog())
    return Compiled(found.plan, found.source, ())


def _require_nodes(plan: Plan, catalog: "Catalog") -> None:
    for node, action in _actions(plan):
        installed = catalog.get(action.slug)
        if installed is None or installed.version != action.version:
            has = f"version {installed.version} is installed" if installed else "it is not installed"
            needs = f"needs version {action.version} of {action.slug} for its node '{node}'"
            raise RefusedError(
                f"Revision {plan.revision[:12]} of {plan.workflow} {needs}, and {has}.", "misfit"
            )


def _actions(plan: Plan) -> Iterator[tuple[str, Action]]:
    for node in plan.nodes.values():
        for action in filter(None, (node.action, node.undo, node.confirm)):
            yield node.id, action
            if action.reconcile:
                yield node.id, action.reconcile.action
