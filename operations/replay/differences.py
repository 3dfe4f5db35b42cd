"""How a step of a trial differs from the recorded one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from typing_extensions import TypedDict

from ...core import exact_json
from ...core.events import Phase
from ..answers.failures import optional_failure
from ..answers.rows import view
from ..answers.values import Values

if TYPE_CHECKING:
    from ...consumers.replay import comparison

_ABSENT = object()


class Difference(TypedDict):
    """A `request` has `{nodeSlug, config, idempotencyKey, input}` on each side; `changed` says where.

    The other kinds have `{state, attempts, port, output, error}`, or null where the step does not run.
    With `question`, the request is that of the step's `reconcile`.
    """

    kind: Literal["request", "ending", "added", "removed"]
    node: str
    bundle: list[int]
    phase: Phase
    question: bool
    changed: list[str]
    recorded: dict[str, Any] | None
    replayed: dict[str, Any] | None


def shown_difference(difference: "comparison.Difference", values: Values) -> Difference:
    from ...consumers.replay.comparison import Request

    was, now = difference.recorded, difference.replayed
    recorded, replayed = shown_side(was, values), shown_side(now, values)
    changed = list(_changed_paths(recorded, replayed, "")) if recorded and replayed else []
    if isinstance(was, Request) and isinstance(now, Request):
        changed += ["credentials"] * (was.credentials != now.credentials) + ["page"] * (was.memo != now.memo)
    kind, place = difference.kind, difference.place
    return view(Difference, place, kind=kind, changed=changed, recorded=recorded, replayed=replayed)


def shown_side(
    side: "comparison.Request | comparison.Ending | None", values: Values
) -> dict[str, Any] | None:
    from ...consumers.replay.comparison import Request

    if side is None:
        return None
    if isinstance(side, Request):
        return {
            "nodeSlug": side.slug,
            "config": values.data(side.config),
            "idempotencyKey": side.key,
            "input": values.data(side.input),
        }
    return {
        "state": side.state,
        "attempts": side.attempts,
        "port": side.port,
        "output": values.data(side.output),
        "error": optional_failure(side.error, values),
    }


def _changed_paths(was: Any, now: Any, path: str) -> Iterator[str]:
    if isinstance(was, dict) and isinstance(now, dict):
        for name in was | now:
            yield from _changed_paths(was.get(name, _ABSENT), now.get(name, _ABSENT), f"{path}{name}.")
    elif was is _ABSENT or now is _ABSENT or _spelled(was) != _spelled(now):
        yield path.removesuffix(".")


def _spelled(data: Any) -> str:
    """To Python, `[1]` and `[True]` are equal."""
    return exact_json.dumps(data, sort_keys=True)
