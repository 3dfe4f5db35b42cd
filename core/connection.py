"""A far side that has been given a name, and limits that hold for all who call it."""

from dataclasses import dataclass

from .plan import Action

MAX_HOLD_SECONDS = 3600.0
"""How long steps wait for a far side, unless their connection says otherwise."""


@dataclass(frozen=True, slots=True)
class Connection:
    """One revision of a connection, with every default filled in."""

    name: str
    """The name by which nodes ask for it."""
    revision: str
    """The hash of its definition."""
    far_side: str
    config: str
    """Its address and credentials as JSON text, with their expressions."""
    per_second: float | None = None
    """The most attempts that start in a second, across all workflows and engines."""
    concurrency: int | None = None
    """The most attempts at work at once, across all workflows and engines."""
    probe: Action | None = None
    """What tells whether the far side is back, in place of a real step."""
    max_hold_seconds: float = MAX_HOLD_SECONDS
    """How long its steps wait out an outage or a rate limit."""
