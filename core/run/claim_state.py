"""The keys that a run has asked for, and what has come of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .. import events as e
from .step_state import SUCCEEDED

if TYPE_CHECKING:
    from .lineage import Lineage
    from .state import Loop, Step


@dataclass(slots=True)
class Aftermath:
    """What the steps after a claim, or after a loop, have done at far sides."""

    lasting: bool = False  # something that cannot be undone
    steps: dict["Step", None] = field(default_factory=dict)  # those whose effect may yet turn out to be none

    @property
    def stands(self) -> bool:
        return self.lasting or any(step.effect.may_stand for step in self.steps)


@dataclass(slots=True, eq=False)
class Claim:
    """One key of one node, as far as this run has asked for it."""

    node: str
    key: str
    step: "Step"  # the last to ask for it
    keep_seconds: float
    to: e.ClaimState = "held"
    asked_seq: int = 0
    aftermath: Aftermath = field(default_factory=Aftermath)
    given_up: bool = False  # a record after it has been discarded
    pins: bool = False  # its frame stays, since a resume may have to take its step back

    @property
    def is_awaited(self) -> bool:
        return self.step.claim is self and self.step.awaits == "key"

    @property
    def stands(self) -> bool:
        """Whether its step has left by `new`, and no resume has taken that back."""
        return self.step.claim is self and self.step.stands

    @property
    def loops(self) -> Iterator["Loop"]:
        """What follows a loop counts for its bundles, but not for one that was given up with no result."""
        for frame in self.step.frame.outwards():
            if (loop := frame.loop) is None:
                return
            has_result = frame.bundle[-1] in loop.results or loop.page.collect in frame.outputs
            if self.given_up and frame.given_up and not has_result:
                return
            yield loop

    @property
    def awaits_done(self) -> bool:
        """Whether a loop has yet to go on past its bundle."""
        return any(not loop.step.closed for loop in self.loops)

    def leads_on(self, work: "Lineage") -> bool:
        """Whether that work, or what a loop has yet to begin, comes after it."""
        return self.step in work.steps or self.awaits_done or not work.loops.isdisjoint(self.loops)

    @property
    def has_effect(self) -> bool:
        return self.aftermath.stands or any(loop.aftermath.stands for loop in self.loops)


@dataclass(slots=True)
class Claims:
    # By node and key. Of a claim whose frame has been freed, only its loop is left.
    by_key: dict[tuple[str, str], "Claim | Loop"] = field(default_factory=dict)
    open: dict[Claim, None] = field(default_factory=dict)
    unanswered: dict[int, Claim] = field(default_factory=dict)  # by `asked_seq`
    to_regain: dict[Claim, None] = field(default_factory=dict)  # released, in a run that has been resumed

    def retire(self, claim: Claim, loop: "Loop") -> None:
        if claim.to == "held" and claim.asked_seq not in self.unanswered and claim.step.state is SUCCEEDED:
            del self.open[claim]
            self.by_key[claim.node, claim.key] = loop
