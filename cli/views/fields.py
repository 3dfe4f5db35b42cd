"""The ids, times and failures that many views show."""

from collections.abc import Sequence

from ...operations.answers.failures import Failure, split_cause
from ...operations.incomplete.records import Incomplete
from ...operations.runs.steps import Step
from ...operations.wording.narration import counted
from ..tables import value_lines
from ..terminal import Part, out

SHORT_ID = 12


def short(identifier: str | None) -> str:
    """A prefix that commands accept. A pipe gets the whole id."""
    return (identifier or "")[: SHORT_ID if out.is_terminal else None]


def moment(text: str | None) -> str:
    """In UTC, like every time that a command prints or reads."""
    return f"{text[:10]} {text[11:19]}Z" if text else ""


def bundle(positions: Sequence[int]) -> str:
    return ".".join(map(str, positions))


def node_and_phase(item: Step | Incomplete) -> str:
    return item["node"] if item["phase"] == "main" else f"{item['node']} ({item['phase']})"


def by(actor: str | None, reason: str | None) -> str:
    return (f" by {actor}" if actor else "") + (f": {reason}" if reason else "")


def failure_lines(failure: Failure) -> list[Part]:
    facts = [f"{failure['kind']} {failure['code']}"]
    if failure["node"]:
        facts.append(f"at {failure['node']}, after {counted(failure['attempts'], 'attempt')}")
    if failure["effect"] == "unknown":
        facts.append("it may have taken effect")
    lines: list[Part] = [(failure["message"], "red"), ("; ".join(facts), "dim")]
    details, cause = split_cause(failure)
    if details:
        lines += value_lines(details)
    return [*lines, "caused by:", *failure_lines(cause)] if cause else lines
