"""Stops a run that multiplies: its steps by paths that never merge, or its descendants by calls."""

from ..attempts import Fail
from ..decision import CallTree, Moment
from ..failure import Failure
from ..limits import MAX_LIVE_CALLS, MAX_LIVE_RECURSIVE_CALLS, MAX_STEPS_PER_BUNDLE
from .state import Run, Step


def call_tree_of(run: Run) -> CallTree:
    parent = run.start.parent
    return CallTree(
        run.above[0] if run.above else run.id, parent is not None and run.workflow in parent.ancestors
    )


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
