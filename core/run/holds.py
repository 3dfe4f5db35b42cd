"""What it means to a run that a step is held. Whether it is held is decided in `core/far_sides/`.

A held step is ready, and simply gets no attempt. It stays held through a probe that its far side excuses.
"""

from typing import Literal

from .. import events as e
from ..attempts import Fail, TimedOut
from ..clock import SECOND
from ..decision import EndAttempt, Hold, StartAttempt
from .decider import Decider
from .state import Loop, Run, Step
from .tasks import may_start

FAR_SIDE_DOWN = "FAR_SIDE_DOWN"


def waits_out_outages(run: Run, step: Step) -> bool:
    if step.phase == "main" and run.stop is not None:
        return False  # it is a question, which the end of the run waits for
    if step.node.on_outage is not None:
        return step.node.on_outage == "hold"
    goes_elsewhere = step.phase == "main" and step.node.on_error.directive in ("route", "resume")
    return not (goes_elsewhere or run.awaited or run.start.alerting)


def hold(decider: Decider, step: Step, notice: Hold) -> None:
    if step.phase == "main" and decider.run.stop is not None:
        release(decider, step, "dropped")
        decider.record(e.StepCancelled(*step.where, step.record.id if step.record else None))
    elif step.held is None or (step.held.far_side, step.held.why) != (notice.far_side, notice.why):
        decider.record(e.StepHeld(*step.where, notice.far_side, notice.connection, notice.why))


def release(decider: Decider, step: Step, why: Literal["goes-on", "gave-up", "dropped"]) -> None:
    if step.held is not None:
        seconds = max(0, decider.moment.now - step.held.since) / SECOND
        decider.record(e.StepReleased(*step.where, step.held.far_side, seconds, why))


def review(decider: Decider, step: Step, notice: StartAttempt | EndAttempt) -> None:
    """A held step has been let through, or its probe has ended."""
    outcome = notice.outcome
    if isinstance(notice, StartAttempt) and not may_start(decider.run, step):
        return
    if isinstance(outcome, Fail | TimedOut) and outcome.excuse == "outage":
        return
    if isinstance(outcome, Fail) and outcome.error.code == FAR_SIDE_DOWN:
        release(decider, step, "gave-up")
    elif outcome is not None or not (isinstance(notice, StartAttempt) and notice.probe):
        release(decider, step, "goes-on")


def has_room(loop: Loop) -> bool:
    """Whether the loop starts a bundle. Held steps keep out new ones, but none that is taken up again."""
    if loop.queue:
        return loop.running - loop.held < loop.page.concurrency
    return loop.running < loop.page.concurrency and loop.cursor < loop.total and not loop.held


def loop_to_widen(step: Step) -> Loop | None:
    """The innermost loop around the step that has more bundles."""
    if step.phase != "main" or step.question is not None:
        return None
    loops = (frame.loop for frame in step.frame.outwards() if frame.loop)
    return next((loop for loop in loops if loop.cursor < loop.total), None)


def widen(decider: Decider, step: Step) -> None:
    if step.held and may_start(decider.run, step) and (loop := loop_to_widen(step)):
        decider.record(e.BundleStarted(*loop.step.where, loop.cursor))
