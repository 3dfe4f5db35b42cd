"""Which finished work a rollback or a commit phase takes, and which an open record holds back."""

from collections.abc import Iterable

from ..events import Scope
from .state import Entry, Frame, Loop, Run, Step


class Lineage:
    """The steps that led to some given ones. What follows a loop's `done` follows all of its bundles."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps: set[Step] = set()
        self.loops: set[Loop] = set()
        pending = list(steps)
        while pending:
            step = pending.pop()
            for cause in step.arrivals or ([step.cause] if step.cause else []):
                if cause.loop is not None and cause.frame is step.frame:
                    self.loops.add(cause.loop)
                if cause not in self.steps:
                    self.steps.add(cause)
                    pending.append(cause)
            if step.arrivals and step.frame.loop is not None:
                pending.append(step.frame.loop.step)

    def __contains__(self, step: Step) -> bool:
        if step in self.steps:
            return True
        return bool(self.loops) and any(frame.loop in self.loops for frame in step.frame.outwards())


def _unheld(run: Run, also_open: Iterable[Step] = ()) -> list[Entry]:
    if not run.ledger:
        return []
    held = Lineage(step for step in (*run.records.values(), *also_open) if step.phase == "main")
    return [entry for entry in run.ledger if not entry.taken and entry.step not in held]


def to_commit(run: Run) -> list[Entry]:
    """Oldest first. Those with no confirm simply stop being undoable."""
    return [entry for entry in _unheld(run) if not entry.stale_file]


def is_doomed(run: Run, step: Step) -> bool:
    """Whether all that is done in its bundle during this pass will be rolled back."""
    return step.phase == "main" and not run.doomed.isdisjoint(step.frame.outwards())


def _doomed(run: Run, by_bundle: bool) -> list[Entry]:
    """The work of bundles that were discarded with a rollback, less what their own open steps build on.

    With it goes the work that an earlier rollback, of a bundle around them, had to leave for their sake.
    """
    loops = {frame.loop.step for frame in run.doomed if frame.loop and by_bundle}
    around = {frame for loop in loops for frame in loop.frame.outwards() if frame.forsaken}
    left = Lineage(loops)
    left.steps |= loops
    held: dict[Frame, Lineage] = {}
    for frame in run.doomed | around:
        held[frame] = Lineage(
            step for inner in frame.inwards() for step in (*inner.open.values(), *inner.recorded)
        )

    def goes(step: Step, frame: Frame) -> bool:
        return (frame in run.doomed or (frame in around and step in left)) and step not in held[frame]

    return [
        entry
        for entry in run.ledger
        if not entry.taken and any(goes(entry.step, frame) for frame in entry.step.frame.outwards())
    ]


def to_roll_back(run: Run, scope: Scope, by_bundle: bool = True) -> list[Entry]:
    """Newest first. Of a discarded bundle also those with no undo, which must now never be confirmed."""
    if scope == "discarded":
        doomed = _doomed(run, by_bundle) if run.doomed else []
        if doomed and not by_bundle:
            unheld = set(_unheld(run, run.open.values()))
            doomed = [entry for entry in doomed if entry in unheld]
        stale = [
            old for place in run.superseded.values() for old in place if old.stale_file and not old.taken
        ]
        return list(dict.fromkeys((*stale, *doomed)))[::-1]
    undoable = (entry for entry in reversed(run.ledger) if entry.node.undo and not entry.taken)
    return [entry for entry in undoable if scope == "run" or entry.node.staged]


def awaited_loops(run: Run) -> set[Loop]:
    """The loops whose `done` has led to a step that is still open."""
    return Lineage(step for step in (*run.records.values(), *run.open.values()) if step.phase == "main").loops


def undone_before(step: Step) -> Step | None:
    """Work that led to it and stays undone, as that of a bundle which was given up in the meantime."""
    undone = (cause for cause in Lineage([step]).steps if cause.undone and step.phase == "main")
    return min(undone, key=lambda cause: cause.id, default=None)


def holds_work(run: Run, step: Step) -> bool:
    """Whether any work that led to this step is still to be confirmed or undone."""
    if not run.ledger:
        return False
    lineage = Lineage([step])
    if any(cause.entry in run.ledger for cause in lineage.steps):
        return True
    return any(frame.pins for loop in lineage.loops for frame in loop.frames.values())
