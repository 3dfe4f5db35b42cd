"""What an engine is made of, shared by the partitions that it owns."""

from collections.abc import Awaitable, Callable, Container, Sequence
from dataclasses import dataclass, field

from ...core.clock import Instant
from ...core.events import Event
from ...log.interface import Batch, Log, Payloads
from ...nodes.runner import Runner
from ..kin import KinIndex
from .descendants import Descendants
from .gate import Gate


@dataclass(frozen=True, slots=True)
class Parts:
    log: Log
    runner: Runner
    payloads: Payloads
    kin: KinIndex
    projected: Callable[[int], Awaitable[int]]  # a partition's checkpoint
    serving: bool
    on_commit: Callable[[Batch, Sequence[Event]], None] | None
    clock: Callable[[], Instant]
    random: Callable[[], float]
    webhook_secrets: Container[str] | None  # where this process takes webhooks
    descendants: Descendants = field(default_factory=Descendants)
    gates: list[Gate] = field(default_factory=list)
