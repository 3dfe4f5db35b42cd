"""A sentence for each event, so that a history reads as the story of what happened.

Sentences quote users' data. Whoever shows them must show them as text.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, NamedTuple

from ...core.errors import Remedy
from ...core.spelling import cut_short
from ...service.remedies import worded

Tone = Literal["good", "bad", "warn", "plain"]
_Event = dict[str, Any]

EDIT_TITLES = {"input": "Corrected input", "item": "Corrected item", "output": "Typed-in output"}
_MESSAGE_CHARACTERS = 300


class Sentence(NamedTuple):
    """A `routine` one can be left out without changing the story."""

    text: str
    tone: Tone = "plain"
    routine: bool = False
    remedy: Remedy | None = None

    def __str__(self) -> str:
        return self.text


def narrate(event: _Event) -> Sentence:
    """The sentence for an event in its JSON shape."""
    return _SENTENCES[event["type"]](event)


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{round(seconds, 1):g} s"
    if seconds < 7200:
        return f"{round(seconds / 60, 1):g} min"
    return f"{round(seconds / 3600, 1):g} h" if seconds < 172_800 else f"{round(seconds / 86_400, 1):g} days"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_failure(error: dict[str, Any]) -> str:
    """A failure on one line: its message, then its kind and code."""
    message = cut_short(" ".join(error["message"].split()), _MESSAGE_CHARACTERS)
    return f"{message} ({error['kind']}, {error['code']})"


def step_name(node: str, bundle: Iterable[int], phase: str) -> str:
    """Such as `push[2][0]`, or `undo of push[2]`."""
    name = node + "".join(f"[{position}]" for position in bundle)
    return name if phase == "main" else f"{phase} of {name}"


def _step(event: _Event) -> str:
    return step_name(event["node"], event["bundle"], event["phase"])


def _by(event: _Event) -> str:
    actor = {None: "", "engine": " by the engine"}.get(event["actor"], f" by {event['actor']}")
    return actor + (f": {' '.join(event['reason'].split())}" if event["reason"] else "")


def _time(text: str) -> str:
    return f"{text[:10]} {text[11:19]} UTC"


def _run_started(event: _Event) -> Sentence:
    if event["retryOf"]:
        origin = f" as a retry of {event['retryOf'][:8]}"
    elif event["parent"]:
        origin = f" as a child of {event['parent']['workflow']} run {event['parent']['run'][:8]}"
    else:
        origin = f" on trigger {event['trigger']}" if event["trigger"] else ""
    if event["scheduledAt"]:
        origin += f" for {_time(event['scheduledAt'])}"
    verb = "queued" if event["queued"] else "started"
    return Sentence(f"Run of {event['workflow']} {verb}{origin}{_by(event)}")


def _run_finished(event: _Event) -> Sentence:
    status = event["status"]
    verbs = {"warning": "ended with a warning", "cancelled": "was cancelled"}
    text = f"Run {verbs.get(status, status)}"
    if event["error"] and status == "failed":
        text += f" at {event['error']['node']}: {describe_failure(event['error'])}"
    if event["handledErrors"]:
        text += f"; {counted(event['handledErrors'], 'handled error')}"
    if event["incomplete"]:
        text += f"; {counted(event['incomplete'], 'incomplete execution')}"
    if event["inconsistent"]:
        nodes = dict.fromkeys(each["node"] for each in event["inconsistent"])
        text += f"; inconsistent, check the work of {', '.join(nodes)}"
    return Sentence(text, "good" if status == "succeeded" else "bad" if status == "failed" else "warn")


def _run_resumed(event: _Event) -> Sentence:
    text = f"Pass {event['pass']}: {'run resumed' if event['scope'] == 'run' else 'run reopened'}"
    if event["fromNode"]:
        text += f" from {event['fromNode']}"
    if event["revision"] != event["previousRevision"]:
        text += f" on revision {event['revision'][:8]} (was {event['previousRevision'][:8]})"
    return Sentence(f"{text}{' with force' if event['force'] else ''}{_by(event)}")


def _attempt_started(event: _Event) -> Sentence:
    key = f" with idempotency key {event['idempotencyKey']}" if event["idempotencyKey"] else ""
    return Sentence(f"{_step(event)}: attempt {event['attempt']} started{key}", routine=True)


def _attempt_succeeded(event: _Event) -> Sentence:
    if event["directive"]:
        return Sentence(f"{_step(event)} chose the directive {event['directive']}", "warn")
    attempt = f" on attempt {event['attempt']}" if event["attempt"] > 1 else ""
    port = "" if event["port"] in (None, "out") else f", leaving by {event['port']}"
    text = f"{_step(event)} succeeded{attempt} in {duration(event['durationSeconds'])}{port}"
    # With no port it goes on as a loop or a wait, which has its own sentence.
    return Sentence(text, "good", routine=event["port"] is None or (bool(event["bundle"]) and not attempt))


def _attempt_ended(how: str, tone: Tone, *, with_cause: bool = False) -> Callable[[_Event], Sentence]:
    def sentence(event: _Event) -> Sentence:
        error = event["error"]
        text = f"{_step(event)}: attempt {event['attempt']} {how.format(duration(event['durationSeconds']))}"
        if with_cause:
            text += f": {describe_failure(error)}"
        return Sentence(text + ("; it may have had its effect" if error["effect"] == "unknown" else ""), tone)

    return sentence


def _step_parked(event: _Event) -> Sentence:
    text = f"{_step(event)} is parked as incomplete execution {event['record'][:8]}"
    if event["labels"]:
        text += f" ({', '.join(event['labels'])})"
    if event["nextAttemptAt"]:
        text += f", to be tried again at {_time(event['nextAttemptAt'])}"
    remedy = Remedy("force", "repeat it") if event["needsForce"] else None
    return Sentence(worded(text, remedy), "warn", remedy=remedy)


def _step_reopened(event: _Event) -> Sentence:
    edits = [f"a new {name}" for name in ("input", "item") if event[name] is not None]
    how = "runs again from the start" if event["restart"] else "is taken up again"
    text = f"{_step(event)} {how}{' on its timer' if event['automatic'] else ''}"
    return Sentence(text + (f" with {' and '.join(edits)}" if edits else ""))


def _discarded(event: _Event) -> Sentence:
    how = {"commit": ", keeping the work before it,", "rollback": ", undoing the work before it,"}
    verb = "superseded" if event["choice"] == "superseded" else "discarded"
    subject = f"{_step(event)}: incomplete execution {event['record'][:8]}"
    return Sentence(f"{subject} was {verb}{how.get(event['choice'], '')}{_by(event)}".rstrip(","), "warn")


def _rollback_started(event: _Event) -> Sentence:
    whose = {"run": "", "staged": " of staged work", "discarded": " of discarded work"}[event["scope"]]
    return Sentence(f"Rollback{whose} began, with {counted(event['steps'], 'step')} to undo", "warn")


def _loop_finished(event: _Event) -> Sentence:
    tallies = [f"{event[name]:,} {name}" for name in ("succeeded", "failed", "parked") if event[name]]
    text = f"{_step(event)} finished {counted(event['total'], 'bundle')}{': ' if tallies else ''}"
    return Sentence(text + ", ".join(tallies), "warn" if event["failed"] or event["parked"] else "good")


def _child_returned(event: _Event) -> Sentence:
    text = f"{_step(event)}: child run {event['child'][:8]} ended with the status {event['status']}"
    return Sentence(text, "good" if event["status"] == "succeeded" else "warn")


def _run_missed(event: _Event) -> Sentence:
    why = {
        "downtime": "no engine was running",
        "overlap": "the run before had not ended",
        "inactive": "the workflow was not active",
    }[event["reason"]]
    when = f"at {_time(event['scheduledAt'])}"
    if event["count"] > 1:
        when = f"from {_time(event['scheduledAt'])} to {_time(event['through'])}"
    runs = counted(event["count"], "run")
    return Sentence(f"Trigger {event['trigger']} missed {runs} {when}: {why}", "warn")


def _told(template: str, tone: Tone = "plain", routine: bool = False) -> Callable[[_Event], Sentence]:
    """`{step}` in the template is the step's name, `{by}` who and why, and any other a field of the event."""

    def sentence(event: _Event) -> Sentence:
        step = _step(event) if "{step}" in template else None
        by = _by(event) if "{by}" in template else None
        return Sentence(template.format_map(event | {"step": step, "by": by}), tone, routine)

    return sentence


_detail = partial(_told, routine=True)


_SENTENCES: dict[str, Callable[[_Event], Sentence]] = {
    "RunStarted": _run_started,
    "UndoneKeysInherited": lambda e: Sentence(
        f"Took over {counted(len(e['keys']), 'undone idempotency key')} from earlier runs", routine=True
    ),
    "ParentCalled": _detail("Attempt {parentAttempt} of its parent's step takes the run as it is"),
    "RunAdmitted": _told("The run has its turn"),
    "CancelRequested": lambda e: Sentence(
        f"Cancel{' with rollback' if e['rollback'] else ''} requested{_by(e)}", "warn"
    ),
    "RollbackStarted": _rollback_started,
    "CommitStarted": lambda e: Sentence(
        f"Commit began, with {counted(e['steps'], 'step')} to confirm", routine=not e["steps"]
    ),
    "RunFinished": _run_finished,
    "RunRetried": lambda e: Sentence(
        f"Retried as run {e['retry'][:8]}{' with force' if e['force'] else ''}{_by(e)}"
    ),
    "OutputRecomputed": _told("{step} was done over with the corrected item"),
    "RunResumed": _run_resumed,
    "AttemptStarted": _attempt_started,
    "AttemptSucceeded": _attempt_succeeded,
    "AttemptFailed": _attempt_ended("failed", "bad", with_cause=True),
    "AttemptTimedOut": _attempt_ended("timed out after {}", "bad"),
    "AttemptLost": _attempt_ended("was lost when its engine stopped", "bad"),
    "AttemptCancelled": _attempt_ended("was cancelled after {}", "warn"),
    "RetryScheduled": lambda e: Sentence(
        f"{_step(e)} waits {duration(e['delaySeconds'])} before attempt {e['attempt'] + 1}", "warn"
    ),
    "StepHeld": _told("{step} is held for {farSide}: {why}", "warn"),
    "StepReleased": lambda e: Sentence(f"{_step(e)} was held for {duration(e['heldSeconds'])}"),
    "QuestionScheduled": _told("{step} is to ask whether attempt {attempt} had its effect", "warn"),
    "QuestionAsked": _told("{step} asks whether attempt {attempt} had its effect"),
    "QuestionAnswered": lambda e: Sentence(f"{_step(e)} has {'' if e['found'] else 'not '}had its effect"),
    "QuestionFailed": lambda e: Sentence(f"{_step(e)} got no answer: {describe_failure(e['error'])}", "bad"),
    "ConnectionDeployed": _told("Connection {definition[name]} was deployed{by}"),
    "OutageBegan": _told("An outage of {farSide} began", "bad"),
    "NodeJudged": _detail("Node {standing[caller][node]} was judged"),
    "OutageEnded": _told("The outage of {farSide} ended", "good"),
    "PaceSlowed": _told("{pace[name]} was slowed to {pace[perSecond]:g} a second", "warn"),
    "HoldPlaced": _told("{name} was held{by}", "warn"),
    "HoldLifted": _told("{name} was released{by}", "good"),
    "FarSidesSummarized": _detail("The state of the far sides was summarized"),
    "RetryDeclined": _told("{step} is not retried: {message}"),
    "WaitStarted": lambda e: Sentence(f"{_step(e)} waits until {_time(e['dueAt'])}"),
    "ChildRequested": _told("{step} calls {childWorkflow} as child run {child:.8}"),
    "ChildOverdue": _told("{step} has timed out, so its child run is cancelled", "bad"),
    "ChildReturned": _child_returned,
    "LoopStarted": lambda e: Sentence(
        f"{_step(e)} takes up {counted(e['bundles'], 'bundle')}, {e['concurrency']} at a time"
    ),
    "BundleStarted": _detail("{step} started bundle {index}"),
    "BundleFinished": _detail("{step} finished bundle {index}: {status}"),
    "PageRequested": _detail("{step} asks for the next page"),
    "LoopFinished": _loop_finished,
    "MergeReleased": _detail("{step} has all that can reach it"),
    "StepFailed": _told("{step} has failed, which stops the run", "bad"),
    "ErrorRouted": _told("{step} has failed, and the failure takes its error route", "warn"),
    "ErrorIgnored": _told("{step} has failed; the failure is ignored and the step emits nothing", "warn"),
    "ErrorCommitted": _told("{step} has failed; the run stops here and keeps what it has done", "warn"),
    "OutputSubstituted": _told("{step} has failed, and goes on with a substitute output", "warn"),
    "StepParked": _step_parked,
    "StepCancelled": _told("{step} was left unfinished", "warn"),
    "UndoRequested": _detail("{step} is next"),
    "ConfirmRequested": _detail("{step} is next"),
    "StepReopened": _step_reopened,
    "EditDeferred": _told("{step} is edited{by}, for when the run reaches it again", "warn"),
    "OutputSupplied": _told("{step} is skipped, with an output supplied{by}", "warn"),
    "IncompleteResolved": _told("{step}: incomplete execution {record:.8} is resolved", "good"),
    "IncompleteDiscarded": _discarded,
    "RevisionRecorded": _detail("Revision {revision:.8} of {workflow} was recorded"),
    "WorkflowDeployed": _told("Revision {revision:.8} of {workflow} was deployed{by}"),
    "WorkflowActivated": _told("{workflow} was activated{by}", "good"),
    "WorkflowDeactivated": lambda e: Sentence(
        f"{e['workflow']} was deactivated{_by(e)}", "warn" if e["actor"] else "bad"
    ),
    "ScheduleAdvanced": lambda e: Sentence(
        f"Trigger {e['trigger']} has been dealt with up to {_time(e['through'])}", routine=True
    ),
    "SeatTaken": _detail("Run {seat[run]:.8} is {seat[state]} in the line of {workflow}"),
    "RunCounted": _detail("Run {countedRun:.8} was counted; errors in a row: {consecutiveErrors}"),
    "WorkflowSummarized": _detail("The state of {workflow} was summarized"),
    "RunMissed": _run_missed,
    "MissedRunStarted": _told("Missed run {missed:.8} was started as run {startedRun:.8}{by}"),
    "MissedRunDiscarded": _told("Missed run {missed:.8} was discarded{by}", "warn"),
    "CommandAccepted": _detail("A {request} command was accepted"),
    "CommandRejected": _told("A {request} command was rejected: {message}", "warn"),
}
