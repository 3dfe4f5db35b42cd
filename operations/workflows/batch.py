"""The files of one deployment, compiled together."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...core.connection import Connection
from ...core.errors import RefusedError
from ...service.session import Session
from ..definitions import Definition, compiled_either

if TYPE_CHECKING:
    from ...compiler.workflow import Compiled


async def compile_all(
    session: Session, definitions: Sequence[Definition]
) -> tuple[dict[str, "Compiled"], dict[str, Connection]]:
    """The workflows and the connections, each by name, or the errors of all the files."""
    from ...compiler.problems import DefinitionError, Problem
    from ...compiler.workflow import Compiled

    workflows: dict[str, Compiled] = {}
    connections: dict[str, Connection] = {}
    problems: list[Problem] = []
    for definition in definitions:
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
    return workflows, connections


def _defined_twice(what: str) -> RefusedError:
    return RefusedError(f"Two of the files define the {what}. Deploy one of them.")
