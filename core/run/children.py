"""What child runs do behind their parent's back.

A parent knows how its child ended, but is not told when that child, or a run below it, is later resumed or
retried. So before a run calls a new child in the place of such a one, that is looked at again.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from .state import Frame, Run, Step


class TakenUp(NamedTuple):
    """The run `id` is, or is below, the `child` of a step of `caller`, and has gone on without that step."""

    id: str
    child: str
    caller: str
    step: int
    node: str
    bundle: tuple[int, ...]
    ever_undone: bool  # the step, with this child or another

    def is_undone(self, caller: Run | None) -> bool:
        """Undoing the step undoes its child, and all that is done in that afterwards."""
        step = caller.steps.get(self.step) if caller else None
        if step is not None and step.child is not None and step.child.run == self.child:
            return step.effect.undone
        return self.ever_undone

    def is_behind(self, run: Run, afresh: Container[Step]) -> bool:
        """Whether its caller will start no other child in its place, though those steps start afresh."""
        return self._is_behind(run.root, (*run.plan.nodes[self.node].loops, self.node), afresh)

    def _is_behind(self, frame: Frame, path: Sequence[str], afresh: Container[Step]) -> bool:
        def stands(step: Step) -> bool:
            if len(path) == 1:
                return step.closed or step.child is not None
            index, loop = self.bundle[len(frame.bundle)], step.loop
            if loop is not None and index in loop.frames:
                return self._is_behind(loop.frames[index], path[1:], afresh)
            return step.closed or (loop is not None and index < loop.cursor)

        steps = [step for step in frame.steps.values() if step.node.id == path[0] and step.phase == "main"]
        return bool(steps) and all(step not in afresh and stands(step) for step in steps)
