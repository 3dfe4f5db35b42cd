"""A bundle is given up when one of its records is discarded. What is undone in it is then lost for good.

It makes no difference whether the discard's own rollback undoes that work, or one of the whole run, before or
after. No resume does it again, no step goes on from it, and the bundle leaves the results of its loop.
"""

from collections.abc import Iterable

from ..lineage import Lineage
from ..state import Entry, Frame, Loop, Run, Step

# What a discard's rollback takes


def is_rolling_back(run: Run, step: Step) -> bool:
    """Whether all that is done in its bundle until the run ends will be undone."""
    return step.phase == "main" and not run.ledger.rolling_back.isdisjoint(step.frame.outwards())


def to_undo(run: Run, entries: Iterable[Entry], by_bundle: bool) -> list[Entry]:
    """The work of the bundles that are rolled back, less what their own open steps build on.

    With it goes the work that an earlier rollback, of a bundle around them, had to leave for their sake.
    """
    if not by_bundle:  # an upcast event, which the undos after it must still match
        in_use = Lineage.of_open_steps(run)
        return [entry for entry in entries if is_rolling_back(run, entry.step) and entry.step not in in_use]
    bundles = run.ledger.rolling_back
    loops = {frame.loop.step for frame in bundles if frame.loop}
    outer = (frame for loop in loops for frame in loop.frame.outwards())
    around = {frame for frame in outer if frame.given_up and frame.given_up.with_rollback}
    left = Lineage(loops)
    left.steps |= loops
    held = {
        frame: Lineage(step for inner in frame.inwards() for step in (*inner.open.values(), *inner.recorded))
        for frame in bundles | around
    }

    def goes(step: Step, frame: Frame) -> bool:
        return (frame in bundles or (frame in around and step in left)) and step not in held[frame]

    return [entry for entry in entries if any(goes(entry.step, each) for each in entry.step.frame.outwards())]


# What is lost


def is_left_behind(step: Step) -> bool:
    """Whether it is in a loop's bundle that is given up and has nothing open. No resume goes there."""
    return any(frame.given_up and frame.loop and not frame.open for frame in step.frame.outwards())


def _is_lost(step: Step) -> bool:
    if step.effect.undone:
        return is_left_behind(step)
    return step.entry is not None and step.entry.taken_by == "discarded"


def is_beside_lost_work(step: Step) -> bool:
    """Whether its bundle or one around it has lost work. A bundle is given up with its inner loops."""
    return any(
        _is_lost(other)
        for frame in step.frame.outwards()
        for each in (frame.inwards() if frame.given_up and frame.loop else (frame,))
        for other in each.steps.values()
    )


def undone_before(step: Step) -> Step | None:
    """Undone work that led to it. Unless a resume takes the step back with it, that work is lost."""
    undone = (cause for cause in Lineage([step]).steps if cause.effect.undone)
    return min(undone, key=lambda cause: cause.id, default=None)


def _has_lost_work(frame: Frame) -> bool:
    steps = (step for each in frame.inwards() for step in each.steps.values())
    return frame.given_up is not None and (frame.given_up.rolled_back or any(s.effect.undone for s in steps))


def has_no_result(run: Run, frame: Frame) -> bool:
    """Whether the bundle has lost work, or is about to."""
    if frame.given_up is None:
        return False
    return frame in run.ledger.rolling_back or frame.given_up.with_rollback or _has_lost_work(frame)


def lost_results(loop: Loop) -> set[int]:
    """The bundles that were collected before they lost work."""
    return {index for index, frame in loop.frames.items() if index in loop.results and _has_lost_work(frame)}
