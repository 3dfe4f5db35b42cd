"""The verdict on a definition. It needs no session, so `mulligan validate` loads none."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from typing_extensions import TypedDict

if TYPE_CHECKING:
    from ...compiler.workflow import Compiled


class Validation(TypedDict):
    """`problems` has the errors and the warnings, each with `file`, `line`, `severity` and `message`."""

    file: str
    valid: bool
    workflow: str | None
    revision: str | None
    problems: list[dict[str, Any]]


def validation(file: str, compile: Callable[[], "Compiled"]) -> Validation:
    from ...compiler.problems import DefinitionError

    plan = None
    try:
        found = compile()
        plan, problems = found.plan, found.warnings
    except DefinitionError as error:
        problems = error.problems
    return {
        "file": file,
        "valid": plan is not None,
        "workflow": plan.workflow if plan else None,
        "revision": plan.revision if plan else None,
        "problems": list(map(asdict, problems)),
    }
