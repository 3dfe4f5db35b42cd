"""How steps end, in a form that can be compared between a run and its replay.

Step ids change with the definition, so a step is known by its place, and then by its turn there.
"""

from dataclasses import dataclass
from hashlib import sha256
from typing import Literal, NamedTuple

from ...core import events as e
from ...core import exact_json
from ...core.failure import Failure
from ...core.run.state import Step
from ...core.values import Elements, Fields, Inline, Masked, Value, joined
from ...projections.step_mapping import OPEN_STATES, STATE_AFTER

# What becomes of the step is decided next, and has an event of its own.
_UNSETTLED = (
    e.AttemptFailed,
    e.AttemptTimedOut,
    e.AttemptLost,
    e.AttemptCancelled,
    e.QuestionFailed,
    e.StepReleased,
)


class Place(NamedTuple):
    node: str
    bundle: tuple[int, ...]
    phase: e.Phase
    question: bool = False  # it is about what the step's `reconcile` sends


def place_of(step: Step | e.StepEvent) -> Place:
    return Place(*step.where[1:]) if isinstance(step, Step) else Place(step.node, step.bundle, step.phase)


def next_place(step: Step) -> Place:
    """That of what the step sends now: its own request, or its question."""
    return Place(*step.where[1:], step.question is not None)


class Request(NamedTuple):
    """All that an answer depends on. A built-in reads only its config, so its `input` is left out."""

    slug: str
    config: Value | None
    key: str | None
    input: Value | None
    memo: Value | None
    credentials: tuple[str, ...]

    @property
    def fingerprint(self) -> bytes:
        return fingerprint(*self)


class Ending(NamedTuple):
    state: str
    attempts: int
    port: str | None
    output: Value | None
    error: Failure | None
    step: int
    seq: int

    def same_as(self, other: "Ending") -> bool:
        causes = [
            each.error and (each.error.kind, each.error.code, each.error.message) for each in (self, other)
        ]
        if self[:3] != other[:3] or causes[0] != causes[1]:
            return False
        return self.output == other.output or fingerprint(self.output) == fingerprint(other.output)


@dataclass(frozen=True, slots=True)
class Difference:
    """With `request`, the sides are requests; otherwise they are endings. An added step has no `recorded`."""

    kind: Literal["request", "ending", "added", "removed"]
    place: Place
    recorded: Request | Ending | None
    replayed: Request | Ending | None


class Endings:
    """Picks the endings of steps out of a run's events."""

    def __init__(self) -> None:
        self._attempts: dict[int, int] = {}
        self._made: dict[int, Value] = {}  # a response or state says more than the input that is passed on

    def of(self, event: e.Event) -> Ending | None:
        body = event.body
        if isinstance(body, e.AttemptStarted):
            self._attempts[body.step] = body.attempt
        elif isinstance(body, e.Responded):
            self._made[body.step] = body.response
        elif isinstance(body, e.StateStaged):
            self._made[body.step] = Fields(body.values)
        if not isinstance(body, e.StepEvent) or isinstance(body, _UNSETTLED):
            return None
        if isinstance(body, e.QuestionAnswered) and not body.found:
            return None
        if (state := STATE_AFTER.get(type(body).__name__)) is None or state in OPEN_STATES:
            return None
        if isinstance(body, e.AttemptSucceeded) and body.port is None and body.directive is None:
            return None  # it goes on as a loop or a wait
        port, output, error = (getattr(body, name, None) for name in ("port", "output", "error"))
        output = self._made.pop(body.step, output)
        return Ending(state, self._attempts.get(body.step, 0), port, output, error, body.step, event.seq)


def fingerprint(*parts: object) -> bytes:
    """The same for values that differ only in the order of their keys, or in what their masks stand for."""
    parts = tuple(joined(_shown(part)) if isinstance(part, Value) else part for part in parts)
    plain = [exact_json.loads(part.json) if isinstance(part, Inline) else [repr(part)] for part in parts]
    return sha256(exact_json.dumps(plain, sort_keys=True).encode()).digest()


def _shown(value: Value) -> Value:
    if isinstance(value, Fields):
        return Fields({name: _shown(part) for name, part in value.fields.items()})
    if isinstance(value, Elements):
        return Elements(tuple(map(_shown, value.elements)))
    return _shown(value.value) if isinstance(value, Masked) else value
