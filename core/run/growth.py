"""Stops a run that multiplies: its steps by paths that never merge, or its descendants by calls."""

from collections import Counter
from collections.abc import Hashable

from ..attempts import Fail
from ..decision import CallTree, Moment
from ..failure import Failure
from ..limits import MAX_LIVE_CALLS, MAX_LIVE_RECURSIVE_CALLS, MAX_STEPS_PER_BUNDLE
from .state import Run, Step


def call_tree_of(run: Run) -> CallTree:
    parent = run.start.parent
    recursive = parent is not None and run.workflow in parent.ancestors
    return CallTree(run.above[0] if run.above else run.id, recursive)


class CallCounts:
    """The child runs that a driver's runs wait for, as its `Moment` tells them."""

    def __init__(self) -> None:
        self.peaks: dict[CallTree, int] = {}
        self.total = 0
        self.callers: dict[Hashable, tuple[CallTree, int]] = {}
        self._calls: Counter[CallTree] = Counter()

    def note(self, caller: Hashable, run: Run | None) -> None:
        """Take account of the caller's run as it is now, or of its being gone."""
        tree, before = self.callers.pop(caller, (None, 0))
        calls = run.calling if run else 0
        if run and calls:
            tree = tree or call_tree_of(run)
            self.callers[caller] = tree, calls
        if tree:
            self.total += calls - before
            self._calls[tree] += calls - before
            self.peaks[tree] = max(self._calls[tree], self.peaks.get(tree, 0))
            if not self._calls[tree]:
                del self._calls[tree], self.peaks[tree]


def pauses_descendants(run: Run) -> bool:
    """Whether the runs below it start no step for now, as a cancel is on its way down to them."""
    return run.calling > 0 and run.stop is not None and not run.stop.gentle


def too_many_steps(step: Step) -> Fail | None:
    frame = step.frame
    count = len(frame.steps) * (frame.loop.copies if frame.loop else 1)
    if count <= MAX_STEPS_PER_BUNDLE or step.phase != "main":
        return None
    message = (
        f"the paths of the workflow have multiplied to more than {MAX_STEPS_PER_BUNDLE:,} steps: a node runs "
        "once for each path that reaches it, so join branches with a `merge`"
    )
    return Fail(Failure("config", "TOO_MANY_STEPS", message, "none"), stops_run=True)


def too_many_calls(run: Run, step: Step, moment: Moment) -> Fail | None:
    tree = call_tree_of(run)
    limit = MAX_LIVE_RECURSIVE_CALLS if tree.recursive else MAX_LIVE_CALLS
    if moment.calls.get(tree, 0) < limit or step.phase != "main":
        return None
    cause = f"'{run.workflow}' keeps calling itself" if tree.recursive else "lower a loop's `concurrency`"
    message = f"run {tree.root} has reached the limit of {limit:,} unfinished child runs: {cause}"
    return Fail(Failure("config", "TOO_MANY_CHILD_RUNS", message, "none"), final=True)
