"""A node returns its output (JSON-like data, pydantic models, row sets) or one of these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import Any

from ...core.plan import AutoComplete, Directive


class _Input(Enum):
    INPUT = "input"


INPUT = _Input.INPUT
"""As a node's output: its input, passed on without being read."""


@dataclass(frozen=True, slots=True)
class OnPort:
    """Emit on a port other than the main one."""

    port: str
    output: Any = INPUT


@dataclass(frozen=True, slots=True)
class Bundles:
    """Run a bundle for each element. With a `memo`, a further attempt follows them and may bring more."""

    items: Sequence[Any]
    concurrency: int = 1
    batch_size: int | None = None
    collect: str | None = None
    wait_for_parked: bool = False
    memo: Any = None


@dataclass(frozen=True, slots=True)
class Pause:
    """Wait on a durable timer, then emit the input or, with a `memo`, make a further attempt."""

    until: datetime
    memo: Any = None


@dataclass(frozen=True, slots=True)
class Child:
    """Run a deployed workflow, and end as it does."""

    workflow: str
    input: Any = INPUT


@dataclass(frozen=True, slots=True)
class ForSignal:
    """Wait for the node's signal, or until that time."""

    until: datetime
    prompt: str | None = None


@dataclass(frozen=True, slots=True)
class ForKey:
    """Claim a key, and pass the input on by `new` or `seen`."""

    key: str
    keep_seconds: float


@dataclass(frozen=True, slots=True)
class Remember:
    """Pass the input on, and set the workflow's state if the run succeeds."""

    values: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class ToCaller:
    """Give the run's caller a response, and emit the input. Only `respond` does."""

    response: Any


@dataclass(frozen=True, slots=True)
class Settle:
    """Apply a directive to the step whose failure began this error route."""

    directive: Directive
    output: Any = None
    auto_complete: AutoComplete | None = None
