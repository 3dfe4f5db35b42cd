"""Which finished work a rollback or a commit phase takes, and which an open record holds back."""

from ..events import Scope
from .lineage import Lineage
from .resume import given_up
from .state import Entry, Run, Step


def _untaken(run: Run) -> list[Entry]:
    return [entry for entry in run.ledger.entries if not entry.taken_by]


def to_commit(run: Run) -> list[Entry]:
    """Oldest first. Those with no confirm simply stop being undoable."""
    if not run.ledger.entries:
        return []
    held = Lineage(run.records.values())
    return [entry for entry in _untaken(run) if entry.step not in held and not entry.stale_file]


def to_roll_back(run: Run, scope: Scope, by_bundle: bool = True) -> list[Entry]:
    """Newest first. Of a discarded bundle also those with no undo, which must now never be confirmed."""
    if scope != "discarded":
        undoable = (entry for entry in reversed(_untaken(run)) if entry.node.undo)
        return [entry for entry in undoable if scope == "run" or entry.node.staged]
    superseded = (entry for place in run.ledger.superseded.values() for entry in place)
    stale = [entry for entry in superseded if entry.stale_file and not entry.taken_by]
    discarded = given_up.to_undo(run, _untaken(run), by_bundle) if run.ledger.rolling_back else []
    return list(dict.fromkeys((*stale, *discarded)))[::-1]


def holds_work(run: Run, step: Step) -> bool:
    """Whether any work that led to this step is still to be confirmed or undone."""
    if not run.ledger.entries:
        return False
    lineage = Lineage([step])
    if any(cause.entry in run.ledger.entries for cause in lineage.steps):
        return True
    return any(frame.pins for loop in lineage.loops for frame in loop.frames.values())
