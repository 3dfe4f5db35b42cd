"""The sentences for what becomes of a step: its waits, children and loops, and how its failure is settled."""

from ....core.errors import Remedy
from ....service.remedies import worded
from .sentence import Event, Sentence, Teller, by_whom, detail, step_of, told
from .words import counted, utc


def _step_parked(event: Event) -> Sentence:
    text = f"{step_of(event)} is parked as incomplete execution {event['record'][:8]}"
    if event["labels"]:
        text += f" ({', '.join(event['labels'])})"
    if event["nextAttemptAt"]:
        text += f", to be tried again at {utc(event['nextAttemptAt'])}"
    remedy = Remedy("force", "repeat it") if event["needsForce"] else None
    return Sentence(worded(text, remedy), "warn", remedy=remedy)


def _step_reopened(event: Event) -> Sentence:
    edits = [f"a new {name}" for name in ("input", "item") if event[name] is not None]
    how = "runs again from the start" if event["restart"] else "is taken up again"
    text = f"{step_of(event)} {how}{' on its timer' if event['automatic'] else ''}"
    return Sentence(text + (f" with {' and '.join(edits)}" if edits else ""))


def _discarded(event: Event) -> Sentence:
    how = {"commit": ", keeping the work before it,", "rollback": ", undoing the work before it,"}
    verb = "superseded" if event["choice"] == "superseded" else "discarded"
    subject = f"{step_of(event)}: incomplete execution {event['record'][:8]}"
    return Sentence(f"{subject} was {verb}{how.get(event['choice'], '')}{by_whom(event)}".rstrip(","), "warn")


def _loop_finished(event: Event) -> Sentence:
    tallies = [f"{event[name]:,} {name}" for name in ("succeeded", "failed", "parked") if event[name]]
    text = f"{step_of(event)} finished {counted(event['total'], 'bundle')}{': ' if tallies else ''}"
    return Sentence(text + ", ".join(tallies), "warn" if event["failed"] or event["parked"] else "good")


def _child_returned(event: Event) -> Sentence:
    text = f"{step_of(event)}: child run {event['child'][:8]} ended with the status {event['status']}"
    return Sentence(text, "good" if event["status"] == "succeeded" else "warn")


SENTENCES: dict[str, Teller] = {
    "WaitStarted": lambda e: Sentence(f"{step_of(e)} waits until {utc(e['dueAt'])}"),
    "ChildRequested": told("{step} calls {childWorkflow} as child run {child:.8}"),
    "ChildOverdue": told("{step} has timed out, so its child run is cancelled", "bad"),
    "ChildReturned": _child_returned,
    "LoopStarted": lambda e: Sentence(
        f"{step_of(e)} takes up {counted(e['bundles'], 'bundle')}, {e['concurrency']} at a time"
    ),
    "BundleStarted": detail("{step} started bundle {index}"),
    "BundleFinished": detail("{step} finished bundle {index}: {status}"),
    "PageRequested": detail("{step} asks for the next page"),
    "LoopFinished": _loop_finished,
    "MergeReleased": detail("{step} has all that can reach it"),
    "StepFailed": told("{step} has failed, which stops the run", "bad"),
    "ErrorRouted": told("{step} has failed, and the failure takes its error route", "warn"),
    "ErrorIgnored": told("{step} has failed; the failure is ignored and the step emits nothing", "warn"),
    "ErrorCommitted": told("{step} has failed; the run stops here and keeps what it has done", "warn"),
    "OutputSubstituted": told("{step} has failed, and goes on with a substitute output", "warn"),
    "StepParked": _step_parked,
    "StepCancelled": told("{step} was left unfinished", "warn"),
    "UndoRequested": detail("{step} is next"),
    "ConfirmRequested": detail("{step} is next"),
    "StepReopened": _step_reopened,
    "OutputRecomputed": told("{step} was done over with the corrected item"),
    "EditDeferred": told("{step} is edited{by}, for when the run reaches it again", "warn"),
    "OutputSupplied": told("{step} is skipped, with an output supplied{by}", "warn"),
    "IncompleteResolved": told("{step}: incomplete execution {record:.8} is resolved", "good"),
    "IncompleteDiscarded": _discarded,
}
