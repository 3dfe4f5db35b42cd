"""The log's attempts and questions at far sides, each with its ending, as several judges need them."""

import json
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from mulligan.core import events as e
from mulligan.core.clock import after
from tests.simulation.replay import Entry

STARTS = e.AttemptStarted | e.QuestionAsked
ENDINGS = e.AttemptEnded | e.QuestionAnswered | e.QuestionFailed
STOPS = e.CancelRequested | e.StepFailed | e.ErrorCommitted


@dataclass
class Call:
    start: Entry
    caller: tuple  # as in a `Visit`
    revision: str | None  # of its connection
    waits_out: bool | None
    ending: Entry | None = None
    then: Entry | None = None  # what was made of a failure

    @property
    def step(self):
        return self.start.event.stream, self.start.body.step

    @property
    def error(self):
        return self.ending and getattr(self.ending.body, "error", None)

    @property
    def excuse(self):
        return self.then and getattr(self.then.body, "excuse", None)

    @property
    def deadline(self):
        return after(self.start.event.at, self.start.body.timeout_seconds)

    @property
    def was_let_go(self):
        """Rather than failed by its engine in place of that."""
        return not (self.error and self.error.code == "FAR_SIDE_DOWN")

    @property
    def was_sent(self):
        """One that fails as it connects is recorded only then."""
        return not (self.ending and self.ending.decided == self.start.decided)


def name_of(entry):
    return f"event {entry.event.seq} of run {entry.event.stream}"


def is_question(entry):
    return isinstance(entry.body, e.QuestionAsked)


def waits_out(replay, entry):
    """Whether an outage is to hold the step of this event. None where the log leaves that open."""
    event, body = entry.event, entry.body
    history = replay.streams[event.stream][: event.seq]
    if body.phase == "main" and any(isinstance(each.body, STOPS) for each in history):
        return None
    start, verdicts = history[0].body, set()
    awaited = start.awaited and not any(isinstance(each.body, e.RunFinished) for each in history)
    # An undo or a confirm is of the revision that did the work.
    for revision in {each.event.revision for each in (history[-1:] if body.phase == "main" else history)}:
        if node := replay.plans[revision].nodes.get(body.node):
            goes_elsewhere = body.phase == "main" and node.on_error.directive in ("route", "resume")
            by_default = "proceed" if goes_elsewhere or awaited or start.alerting else "hold"
            verdicts.add((node.on_outage or by_default) == "hold")
    return verdicts.pop() if len(verdicts) == 1 else None


def calls_in(replay):
    return _calls(replay, len(replay.entries))


@lru_cache(maxsize=1)
def _calls(replay, length):
    calls, last = [], {}
    for entry in replay.of(e.StepEvent):
        body, step = entry.body, (entry.event.stream, entry.body.step)
        if isinstance(body, STARTS):
            last.pop(step, None)
            if body.far_side is not None:
                config = json.loads(body.config.json)
                via = config.get("headers", {})
                caller = body.far_side, via.get("connection"), urlsplit(config["url"]).path
                last[step] = Call(entry, caller, via.get("revision"), waits_out(replay, entry))
                calls.append(last[step])
        elif step in last and isinstance(body, ENDINGS):
            last[step].ending = entry
        elif step in last and last[step].ending and not isinstance(body, e.StepReleased):
            last.pop(step).then = entry
    return calls


def heard_at(process, seq):
    """When it had read that event of the far sides' stream, or None."""
    return next((time for last, time in process.heard if last >= seq), None)


def caller_of(caller):
    """One of the product's, as the far side knows it."""
    path = f"/{caller.workflow}/{caller.node}/{caller.phase}" + "/ask" * caller.asks
    return caller.far_side, caller.connection, path
