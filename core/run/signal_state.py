"""The signals that a run keeps for steps to come, and when each wait last ended."""

from dataclasses import dataclass, field

from .. import events as e

Address = tuple[str, tuple[int, ...]]
"""A signal's name and a bundle."""


@dataclass(slots=True)
class Signals:
    kept: dict[Address, e.SignalReceived] = field(default_factory=dict)
    # When a wait last ended, or a resume took back what led to it. That holds for the bundles within, too.
    changes: dict[Address, int] = field(default_factory=dict)

    def changed_seq(self, name: str, bundle: tuple[int, ...]) -> int:
        return max(self.changes.get((name, bundle[:depth]), 0) for depth in range(len(bundle) + 1))

    def end(self, address: Address, seq: int) -> None:
        self.changes[address] = seq
        self.kept.pop(address, None)
