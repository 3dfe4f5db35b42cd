"""The one shape that every failure has."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from . import exact_json
from .construction import build_quickly
from .values import NULL, Fields, Inline, Masked, Value, joined, literal

Kind = Literal[
    "connection", "timeout", "rate-limit", "server", "lost", "unexpected", "data", "auth", "config", "stopped"
]
Effect = Literal["none", "unknown"]

RETRIED_BY_DEFAULT: tuple[Kind, ...] = ("connection", "timeout", "rate-limit", "server", "lost", "unexpected")


@dataclass(frozen=True, slots=True)
class Failure:
    """Why an attempt, a step or a run failed."""

    kind: Kind
    code: str
    message: str
    effect: Effect
    status: int | None = None
    details: str = "{}"  # a JSON object of the node's own making, a few kilobytes at most
    # The core fills in the rest.
    node: str | None = None
    attempts: int = 0
    input: Value | None = None
    cause: "Failure | None" = None
    masks: str | None = None  # the node's notes on the masks in `details`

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


build_quickly(Failure)
