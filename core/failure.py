"""The one shape that every failure has."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from . import exact_json
from .values import NULL, Fields, Inline, Masked, Value, joined, literal

RetriableKind = Literal[
    "connection", "timeout", "rate-limit", "server", "lost", "unexpected", "data", "auth", "config"
]
Kind = Literal[RetriableKind, "stopped"]
Effect = Literal["none", "unknown"]

RETRIED_BY_DEFAULT: tuple[Kind, ...] = ("connection", "timeout", "rate-limit", "server", "lost", "unexpected")


@dataclass(frozen=True, slots=True)
class Failure:
    """Why an attempt, a step or a run failed."""

    kind: Kind
    """The class of the failure, which decides whether it is retried."""
    code: str
    """A short, stable name for the cause."""
    message: str
    effect: Effect
    """`none` if the far side provably did nothing."""
    status: int | None = None
    """The status that the far side answered with."""
    details: str = "{}"
    """A JSON object of the node's own making, a few kilobytes at most."""
    # The core fills in the rest.
    node: str | None = None
    attempts: int = 0
    """How many attempts the step has had."""
    input: Value | None = None
    cause: "Failure | None" = None
    """On an error route, the failure that began the route."""
    masks: str | None = None
    """Notes on the masks in `details`, as in a masked value."""
    unavailable: bool = False
    """Whether the far side was down or could not be reached."""

    @property
    def first_cause(self) -> "Failure":
        return self.cause.first_cause if self.cause else self

    def with_details(self, more: Mapping[str, object]) -> "Failure":
        details = exact_json.dumps({**exact_json.loads(self.details), **more})
        return replace(self, details=details, masks=self._masks_but(more))

    def _masks_but(self, replaced: Container[str]) -> str | None:
        notes = exact_json.loads(self.masks)["in"] if self.masks else {}
        kept = {name: note for name, note in notes.items() if name not in replaced}
        return literal({"in": kept}).json if kept else None

    def as_value(self) -> Value:
        """The failure as expressions and users see it, with its cause under `details`."""
        details: Value = Inline(self.details)
        if self.cause:
            own = {name: literal(part) for name, part in exact_json.loads(self.details).items()}
            details = Fields({**own, "cause": self.cause.as_value()})
        if masks := self._masks_but(["cause"] if self.cause else []):
            details = Masked(details, Inline(masks))
        plain = ("kind", "code", "message", "status", "effect", "node", "attempts")
        fields = {name: literal(getattr(self, name)) for name in plain}
        return joined(Fields({**fields, "input": self.input or NULL, "details": details}))
