"""Definitions: checking one, the reference that their authors need, and making one a revision in the log."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ..core.commands import RecordRevision
from ..core.errors import UnreachableError
from ..core.ids import revision_stream
from ..service.orders import new_id
from ..service.session import Session
from ..service.store import exists
from .answers.validation import Checked, Validation
from .declaration.operation import Noun, operation
from .declaration.parameters import Fields, Key

if TYPE_CHECKING:
    from ..compiler.connections import CompiledConnections
    from ..compiler.workflow import Compiled
    from ..nodes.catalog import Catalog


@dataclass(frozen=True, slots=True)
class Text:
    """A definition that is in no file."""

    text: str
    filename: Annotated[str, Key("Only a name for messages.", limits={"max_length": 1000})] = "workflow"


def taken(definition: "Definition | str") -> "Definition":
    return Path(definition) if isinstance(definition, str) else definition


def text_of(definition: "Definition") -> Text:
    from ..compiler.source import read_source

    if isinstance(definition, PathLike):
        return Text(read_source(definition), str(definition))
    return definition if isinstance(definition, Text) else Text(definition.source)


def written(definition: "Definition") -> dict[str, str]:
    """A path is read by the client, and its text is sent. To a server, no text is ever a path."""
    return asdict(text_of(definition))


Definition = Annotated[
    "PathLike[str] | Text | Compiled",
    Key(
        "The text of a workflow file, in YAML or JSON. To validate or deploy, also a file of connections.",
        kind=str | Annotated[Text, Fields("NamedText", Text)],
        read=lambda source: Text(source) if isinstance(source, str) else source,
        write=written,
        take=taken,
    ),
]

_Beside = Annotated[
    Sequence[str],
    Key(
        "The names of connections that will be deployed with it, and so count as known.",
        kind=list[str],
        write=list,
        default=[],
    ),
]


class Definitions(Noun):
    tag = "workflows"

    @operation("validate", "POST /validate", "viewer")
    async def validate(self, definition: Definition, *, connections: _Beside = ()) -> Validation:
        """Every error and doubtful setting at once. A definition with errors is not refused: see `valid`."""
        file = str(definition) if isinstance(definition, PathLike) else text_of(definition).filename
        compile = partial(_compile_either, definition, self._session.catalog())
        return await verdict_on(
            self._session, await asyncio.to_thread(Checked.of, file, compile), connections
        )

    @operation("list_nodes", "GET /nodes", "viewer")
    async def nodes(self) -> list[dict[str, Any]]:
        from ..nodes.reference import describe_catalog

        return await asyncio.to_thread(describe_catalog, self._session.catalog())

    @operation("show_node", "GET /nodes/{slug}", "viewer")
    async def node(self, slug: str) -> dict[str, Any]:
        from ..nodes.reference import describe_node

        return await asyncio.to_thread(describe_node, self._session.catalog(), slug)

    @operation("show_schema", "GET /schema", "viewer")
    async def schema(self) -> dict[str, Any]:
        """The JSON Schema of a workflow file or a file of connections."""
        from ..compiler.schema import workflow_schema

        return await asyncio.to_thread(workflow_schema, self._session.catalog())


async def verdict_on(session: Session, checked: Checked, beside: Collection[str] = ()) -> Validation:
    """With what only the store can tell: whether its connections are deployed."""
    if all(use.connection in beside for use in checked.uses) or not exists(session.settings):
        return checked.validation()
    try:
        return checked.validation({*beside, *await _deployed_connections(session)})
    except UnreachableError as error:
        return checked.with_warning(f"its connections could not be looked up: {error}").validation()


async def compiled(session: Session, definition: Definition) -> "Compiled":
    return await asyncio.to_thread(_compile, definition, session.catalog())


def _compile(definition: Definition, catalog: "Catalog") -> "Compiled":
    from ..compiler.workflow import Compiled, compile_source

    if isinstance(definition, Compiled):
        return definition
    source = text_of(definition)
    return compile_source(source.text, source.filename, catalog)


async def compiled_either(session: Session, definition: Definition) -> "Compiled | CompiledConnections":
    return await asyncio.to_thread(_compile_either, definition, session.catalog())


def _compile_either(definition: Definition, catalog: "Catalog") -> "Compiled | CompiledConnections":
    from ..compiler.definition import compile_definition
    from ..compiler.workflow import Compiled

    if isinstance(definition, Compiled):
        return definition
    source = text_of(definition)
    return compile_definition(source.text, source.filename, catalog)


async def _deployed_connections(session: Session) -> Collection[str]:
    return await (await session.store()).projections.connections.names()


async def require_connections(
    session: Session, definitions: Iterable["Compiled"], beside: Collection[str] = ()
) -> None:
    """Refuse a workflow that names a connection which is neither deployed nor among those `beside` it."""
    from ..compiler.problems import DefinitionError
    from ..compiler.uses import unknown_connections

    uses = [use for each in definitions for use in each.uses if use.connection not in beside]
    if uses and (unknown := unknown_connections(uses, {*beside, *await _deployed_connections(session)})):
        raise DefinitionError(unknown)


async def record(session: Session, definitions: Collection["Compiled"], actor: str) -> None:
    """Log the revisions, unless that has been done."""
    await require_connections(session, definitions)
    events = (await session.open(create=True)).projections.events
    order = partial(RecordRevision, actor=actor)
    orders = [
        order(id=new_id(), workflow=each.plan.workflow, source=each.source, plan=each.plan)
        for each in definitions
        if not await events.last_seq(revision_stream(each.plan.revision))
    ]
    await session.orders.give(*orders)
