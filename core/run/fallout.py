"""What a resume runs again: the steps that it reopens, and all that they had caused."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .ledger import undone_before
from .state import CLOSED, Frame, Loop, Run, Step


class BundlesNeededError(Exception):
    """Running a node inside a loop again needs the freed frames: fold again, with `keeps_bundles`."""


@dataclass(slots=True)
class Fallout:
    """The steps whose results no longer stand once some steps are reopened."""

    dropped: dict[int, Step] = field(default_factory=dict)
    merges: dict[int, Step] = field(default_factory=dict)  # these gather again, with their other arrivals
    loops: dict[int, Step] = field(default_factory=dict)  # these fire `done` again

    def add(self, root: Step, restart: bool) -> "Fallout":
        if root.status == "parked" and not restart:
            return self
        self._after(root)
        if restart:
            self._within(root)
            for frame in root.frame.outwards():
                loop = frame.loop.step if frame.loop else None
                if loop is not None and loop.status == "succeeded" and loop.id not in self.loops:
                    self.loops[loop.id] = loop
                    self._after(loop)
        return self

    def _after(self, step: Step) -> None:
        pending = [*step.children, *(m for m in step.frame.merges if m.node.id in step.node.merges)]
        while pending:
            follower = pending.pop()
            if follower.status == "dropped" or follower.id in self.dropped or follower.id in self.merges:
                continue
            (self.merges if follower.node.is_merge else self.dropped)[follower.id] = follower
            self._within(follower)
            pending += follower.children

    def _within(self, step: Step) -> None:
        for bundle in step.loop.frames.values() if step.loop else ():
            for frame in bundle.inwards():
                self.dropped.update(frame.steps)

    def __iter__(self) -> Iterator[Step]:
        yield from self.dropped.values()
        yield from (merge for merge in self.merges.values() if merge.id not in self.dropped)

    def __contains__(self, step: Step) -> bool:
        return step.id in self.dropped or step.id in self.merges


def failure_root(step: Step) -> Step:
    """The failure that began the error route on which this step failed, else the step itself."""
    root = step
    for origin in step.origins():
        if origin.step.route is not origin or origin.step.status not in ("routed", "failed"):
            break
        root = origin.step
    return root


def _given_up(step: Step) -> bool:
    return any(frame.discarded and frame.loop and not frame.open for frame in step.frame.outwards())


def rolled_back(step: Step) -> bool:
    """Whether its bundle has work that was undone and is not to be done again, so nothing may build on it."""
    for frame in step.frame.outwards():
        # What a given-up bundle did in its inner loops is given up with it.
        for each in frame.inwards() if frame.discarded and frame.loop else (frame,):
            for other in each.steps.values():
                for_good = other.entry is not None and other.entry.for_good and other.entry.taken
                if for_good or (other.undone and _given_up(other)):
                    return True
    return False


def withdrawn(frame: Frame) -> bool:
    """Whether the bundle was discarded and has work that was undone, in whichever order."""
    steps = (step for each in frame.inwards() for step in each.steps.values())
    return frame.discarded and (frame.lost_work or any(step.undone for step in steps))


def withdrawn_results(loop: Loop) -> set[int]:
    """The bundles that were collected before they were withdrawn."""
    return {index for index, frame in loop.frames.items() if index in loop.results and withdrawn(frame)}


def unsound(run: Run, roots: dict[int, bool], fallout: Fallout) -> str | None:
    """Why this resume would go on from results that no longer stand."""
    if loop := _outdated_loop(run, roots, fallout):
        return f"the results of {loop} hold undone work of a discarded bundle; use --from {loop.node.id}"
    for step in (run.steps[root] for root in roots):
        if step.node.is_merge and step.status in ("gathering", "ignored"):
            return f"{step} no longer has all that it merged; use --from with a node before it"
        if undone := undone_before(step):
            return (
                f"{undone}, which led to {step}, was undone for a discarded record; use --from with its loop"
            )
    return None


def _outdated_loop(run: Run, roots: dict[int, bool], fallout: Fallout) -> Step | None:
    """A loop whose `done` passed on a result that is now withdrawn, and would not fire again."""
    for step in run.steps.values():
        if step.loop is None or step.status != "succeeded" or not withdrawn_results(step.loop):
            continue
        if not (step.id in roots or step.id in fallout.loops or step in fallout or _given_up(step)):
            return step
    return None


def resume_roots(run: Run, from_node: str | None) -> tuple[dict[int, bool], Fallout]:
    """The steps that resuming the whole run reopens, oldest first, and whether each starts afresh."""
    node = run.plan.nodes.get(from_node or "")
    if node is not None and node.loops and not run.keeps_bundles:
        raise BundlesNeededError
    roots: dict[Step, bool] = {}
    for step in run.steps.values():
        if step.phase != "main":
            continue
        named = step.node is node and step.attempts and not rolled_back(step)
        if named or (step.undone and not _given_up(step)):
            roots[step] = step.status in CLOSED or step.loop is not None
        elif step.status == "failed":
            roots.setdefault(failure_root(step), False)
        elif step.status == "cancelled":
            roots.setdefault(step, False)
    fallout = Fallout()
    ordered = sorted(roots, key=lambda step: step.id)
    for step in ordered:
        if step not in fallout:
            fallout.add(step, roots[step])
    return {step.id: roots[step] for step in ordered if step not in fallout}, fallout
