"""Which steps a resume reopens, and which it takes back because they followed from those."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..state import Run, Step
from ..step_state import CANCELLED, DROPPED, FAILED, ROUTED, SUCCEEDED
from . import given_up


class BundlesNeededError(Exception):
    """Running a node inside a loop again needs the freed frames: fold again, with `keeps_bundles`."""


@dataclass(slots=True)
class Scope:
    roots: dict[Step, bool] = field(default_factory=dict)  # reopened, oldest first; true if started afresh
    dropped: dict[int, Step] = field(default_factory=dict)
    merges: dict[int, Step] = field(default_factory=dict)  # these gather again, with their other arrivals
    loops: dict[int, Step] = field(default_factory=dict)  # these keep their bundles, and fire `done` again

    @classmethod
    def of_step(cls, step: Step, afresh: bool) -> "Scope":
        scope = cls()
        scope._add(step, afresh)
        return scope

    @classmethod
    def of_run(cls, run: Run, from_node: str | None = None) -> "Scope":
        """All that was left unfinished or has been undone, and the steps of `from_node`."""
        node = run.plan.nodes.get(from_node or "")
        if node is not None and node.loops and not run.keeps_bundles:
            raise BundlesNeededError
        roots: dict[Step, bool] = {}
        for step in run.steps.values():
            if step.phase != "main":
                continue
            named = step.node is node and step.attempts.count and not given_up.is_beside_lost_work(step)
            if named or (step.effect.undone and not given_up.is_left_behind(step)):
                roots[step] = step.closed or step.loop is not None
            elif step.state is FAILED:
                roots.setdefault(failure_root(step), False)
            elif step.state is CANCELLED:
                roots.setdefault(step, False)
        scope = cls()
        for step in sorted(roots, key=lambda step: step.id):
            if not scope.takes_back(step):
                scope._add(step, roots[step])
        scope.roots = {step: afresh for step, afresh in scope.roots.items() if not scope.takes_back(step)}
        return scope

    def taken_back(self) -> Iterator[Step]:
        yield from self.dropped.values()
        yield from (merge for merge in self.merges.values() if merge.id not in self.dropped)

    def takes_back(self, step: Step) -> bool:
        return step.id in self.dropped or step.id in self.merges

    def emitting_again(self) -> list[Step]:
        """The steps from which the run goes on."""
        return [*self.roots, *self.loops.values()]

    def _add(self, root: Step, afresh: bool) -> None:
        self.roots[root] = afresh
        if root.phase != "main" or (root.parked and not afresh):
            return  # it has passed nothing on, and whatever follows it is still waiting
        self._after(root)
        if afresh:
            self._within(root)
            for frame in root.frame.outwards():
                loop = frame.loop.step if frame.loop else None
                if loop is not None and loop.state is SUCCEEDED and loop.id not in self.loops:
                    self.loops[loop.id] = loop
                    self._after(loop)

    def _after(self, step: Step) -> None:
        pending = [*step.children, *(m for m in step.frame.merges if m.node.id in step.node.merges)]
        while pending:
            follower = pending.pop()
            if follower.state is not DROPPED and not self.takes_back(follower):
                (self.merges if follower.node.is_merge else self.dropped)[follower.id] = follower
                self._within(follower)
                pending += follower.children

    def _within(self, step: Step) -> None:
        for bundle in step.loop.frames.values() if step.loop else ():
            for frame in bundle.inwards():
                self.dropped.update(frame.steps)


def failure_root(step: Step) -> Step:
    """The failure that began the error route on which this step failed, else the step itself."""
    root = step
    for origin in step.origins():
        if origin.step.route is not origin or origin.step.state not in (ROUTED, FAILED):
            break
        root = origin.step
    return root
