"""The verdict on a definition. It needs no session, so `mulligan validate` loads none."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, NotRequired

from typing_extensions import TypedDict

if TYPE_CHECKING:
    from ...compiler.connections import CompiledConnections
    from ...compiler.problems import Problem
    from ...compiler.uses import Use
    from ...compiler.workflow import Compiled
    from ...core.connection import Connection


class ConnectionRevision(TypedDict):
    """A connection, as a file defines it."""

    name: str
    revision: str
    farSide: str


class Validation(TypedDict):
    """`problems` has the errors and the warnings, each with `file`, `line`, `severity` and `message`.

    Its `path` holds the keys and positions that lead to it, and `node` is the id of the node it is about.
    """

    file: str
    valid: bool
    workflow: str | None
    revision: str | None
    problems: list[dict[str, Any]]
    connections: NotRequired[list[ConnectionRevision]]
    """Those of a valid file of connections, which has no `workflow` and no `revision`."""


def connection_revision(connection: "Connection") -> ConnectionRevision:
    return {"name": connection.name, "revision": connection.revision, "farSide": connection.far_side}


@dataclass(frozen=True, slots=True)
class Checked:
    """What a file says by itself. Whether the connections that it `uses` exist, only a store can tell."""

    file: str
    problems: "tuple[Problem, ...]"
    workflow: "Compiled | None" = None
    connections: "tuple[Connection, ...]" = ()
    uses: "tuple[Use, ...]" = ()

    @classmethod
    def of(cls, file: str, compile: Callable[[], "Compiled | CompiledConnections"]) -> "Checked":
        from ...compiler.problems import DefinitionError
        from ...compiler.workflow import Compiled, WorkflowError

        try:
            found = compile()
        except DefinitionError as error:
            return cls(file, error.problems, uses=error.uses if isinstance(error, WorkflowError) else ())
        if isinstance(found, Compiled):
            return cls(file, found.warnings, found, uses=found.uses)
        return cls(file, found.warnings, connections=found.connections)

    def with_warning(self, message: str) -> "Checked":
        from ...compiler.problems import Problem

        return replace(self, problems=(*self.problems, Problem(self.file, None, "warning", message)))

    def validation(self, known_connections: Collection[str] | None = None) -> Validation:
        from ...compiler.uses import unknown_connections

        unknown = [] if known_connections is None else unknown_connections(self.uses, known_connections)
        plan = self.workflow.plan if self.workflow and not unknown else None
        problems = sorted([*self.problems, *unknown], key=lambda problem: problem.line or 0)
        found: Validation = {
            "file": self.file,
            "valid": bool(plan or self.connections),
            "workflow": plan.workflow if plan else None,
            "revision": plan.revision if plan else None,
            "problems": [asdict(each) | {"path": list(each.path)} for each in problems],
        }
        if self.connections:
            found["connections"] = list(map(connection_revision, self.connections))
        return found
