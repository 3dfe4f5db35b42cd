"""Events as sentences: afterwards, or while a run goes on."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Collection, Iterable
from contextlib import aclosing

from ...core.clock import SECOND, rfc3339
from ...core.events import EVENT_TYPES
from ...operations.answers.events import Event
from ...operations.nouns import Operations
from ...operations.runs.lists import Run
from ...operations.wording.narration import Sentence, duration, narrate
from ...operations.wording.phrases import instant, lasted
from ...service.remedies import explained
from ...service.tasks import stop
from ..terminal import FLAGS, Part, Progress, json_text, messages, out, print_json, progress
from .fields import moment, short
from .signals import signal_awaited, suggest_signal
from .waits import Excuses, Holds, Line, turn_awaited

TELLING_TYPES = EVENT_TYPES.keys() - {"BundleStarted", "BundleFinished", "MergeReleased"}
"""Less the commonest of the events whose sentences are always routine."""

_STYLES = {"good": "green", "bad": "red", "warn": "yellow", "plain": ""}
_NOTE_CHARACTERS_ON_A_TERMINAL = 600


def told(sentence: Sentence) -> Part:
    return explained(sentence, FLAGS), "dim" if sentence.routine else _STYLES[sentence.tone]


async def print_events(
    events: AsyncGenerator[Event, None], limit: int | None, lines: Callable[[Event], list[list[Part]]]
) -> None:
    """An event that has no lines is not counted."""
    printed = 0
    async with aclosing(events):
        async for event in events:
            if out.as_json:
                print_json(event)
            elif text := lines(event):
                out.lines(text)
            else:
                continue
            if (printed := printed + 1) == limit:
                return


def log_lines(event: Event) -> list[list[Part]]:
    place = f"{moment(event['at'])}  {event['workflow']} {short(event['run'])}"
    return [[(place.rstrip(), "dim"), "  ", told(narrate(event))]]


def history_lines(event: Event, *, routine_too: bool) -> list[list[Part]]:
    stamp, sentence = f"{moment(event['at'])} {event['seq']:>4}  ", narrate(event)
    if sentence.routine and not routine_too:
        return []
    notes = []
    if event["type"] in ("AttemptFailed", "QuestionFailed"):
        error = event["error"]
        # A sentence quotes only the start of a long message.
        if " ".join(error["message"].split()) not in sentence.text:
            notes.append(error["message"])
        # What the far side answered is often the real reason.
        if answer := error["details"].get("body"):
            notes.append(_note("answer", answer))
    elif event["type"] == "QuestionAsked" and event["config"]:
        notes.append(_note("question", event["config"]))
    elif event["type"] == "QuestionAnswered":
        notes.append(_note("answer", event["result"]))
    room = _NOTE_CHARACTERS_ON_A_TERMINAL if out.is_terminal else None
    indented: list[list[Part]] = [[" " * len(stamp), (note[:room], "dim")] for note in notes]
    return [[(stamp, "dim"), told(sentence)], *indented]


def _note(title: str, data: object) -> str:
    return f"{title}: {data if isinstance(data, str) else json_text(data)}"


# What is read of a run narrows as a loop turns out long, so that following it costs little.
_EVERYTHING = TELLING_TYPES - {"StepHeld", "StepReleased"}
_TROUBLE = _EVERYTHING - {"AttemptStarted", "AttemptSucceeded", "UndoRequested", "ConfirmRequested"}
_WINDING_UP = {"CancelRequested", "RollbackStarted", "CommitStarted", "RunFinished"}
_OUTLINE = _WINDING_UP | {"LoopFinished", "StepFailed", "RetryScheduled"}
_FAILURES = ("AttemptFailed", "AttemptTimedOut", "QuestionFailed")
_BUNDLE_EVENTS_READ = 300
_BUNDLE_LINES = 40
_TICK_SECONDS = 0.5
_LULL_SECONDS = 2.0
"""A loop whose probe has used its one attempt has no step held until its next bundle is."""


async def follow(client: Operations, run: str, after: int = 0) -> None:
    """Tell what happens after that `seq` on standard error, until the run has ended."""
    with progress() as line:
        follower = _Follower(client, run, line)
        ticking = asyncio.create_task(follower.tick_for_ever())
        try:
            await follower.tell(after)
        finally:
            await stop(ticking)


class _Follower:
    def __init__(self, client: Operations, run: str, line: Progress) -> None:
        self._client = client
        self._run = run
        self._line = line
        self._bundle_events = self._bundle_lines = 0
        self._latest: Event | None = None
        self._failure: Event | None = None  # until the next event says whether it is excused
        self._has_waited = False
        self._excuses, self._holds = Excuses(), Holds()
        self._told_waits: set[str] = set()
        self._looking = asyncio.Lock()

    @property
    def _types(self) -> Collection[str]:
        if self._bundle_lines >= _BUNDLE_LINES:
            return _OUTLINE
        return _TROUBLE if self._bundle_events >= _BUNDLE_EVENTS_READ else _EVERYTHING

    async def tell(self, after: int) -> None:
        types = None
        while types is not self._types:
            types = self._types
            async with aclosing(self._client.runs.follow(self._run, after, types=types)) as events:
                async for event in events:
                    after = event["seq"]
                    await self._hear(event)
                    if types is not self._types:
                        break

    async def _hear(self, event: Event) -> None:
        failure, self._failure, self._latest = self._failure, None, event
        self._bundle_events += bool(event["bundle"])
        if event.get("excuse") in ("outage", "rate-limit"):
            self._has_waited = True
            if failure and self._excuses.is_first(event):
                await self._tell(failure)
            _print(self._excuses.count(event))
            return
        if failure:
            await self._tell(failure)
        # After a wait for a far side it is no news that a bundle has needed another attempt.
        is_plain_success = self._has_waited and event["type"] == "AttemptSucceeded" and event["bundle"]
        if event["type"] in _FAILURES:
            self._failure = event
        elif not (event.get("probe") or is_plain_success):
            await self._tell(event)

    async def _tell(self, event: Event) -> None:
        sentence, in_bundle = narrate(event), bool(event["bundle"])
        if sentence.routine or (in_bundle and self._bundle_lines >= _BUNDLE_LINES):
            return
        if self._holds and not in_bundle:  # the end of a wait comes before what follows from it
            await self._look_at_holds(lull_seconds=0)
        _print([(event["at"], sentence)])
        self._bundle_lines += in_bundle
        if in_bundle and self._bundle_lines == _BUNDLE_LINES:
            messages.line(("The history has the rest of the bundles; here they are only counted.", "dim"))
        if event["type"] == "LoopFinished" and not in_bundle:
            self._bundle_events = self._bundle_lines = 0

    async def _look_at_holds(self, lull_seconds: float) -> Run:
        """The run is asked, as its events tell neither of its children nor of a hold from before `after`."""
        async with self._looking:
            run = await self._client.runs.show(self._run, whole=False)
            self._has_waited |= bool(run["held"])
            _print(self._holds.see(run["held"], instant(None), lull_seconds))
        return run

    async def _look_at_waits(self, run: Run) -> list[str]:
        """Tell of each new wait for a turn or a signal, and give the status of all."""
        turns = [turn_awaited(run["queuedFor"])] if run["queuedFor"] else []
        names = [signal["name"] for signal in run["signals"]]
        before, self._told_waits = self._told_waits, {*turns, *names}
        for turn in set(turns) - before:
            _print([(rfc3339(instant(None)), Sentence(f"The run waits for {turn}.", "warn"))])
        for name in names:
            if name not in before:
                await suggest_signal(self._client, run["id"], name)
        return [f"waiting for {text}" for text in (*turns, *map(signal_awaited, run["signals"]))]

    async def tick_for_ever(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            texts = []
            for tally in await self._client.runs.bundles(self._run):
                if (done := tally["succeeded"] + tally["failed"] + tally["parked"]) < tally["total"]:
                    trouble = {"failed": tally["failed"], "parked": tally["parked"]}
                    counts = "".join(f", {count:,} {word}" for word, count in trouble.items() if count)
                    texts.append(f"{tally['node']}: {done:,} of {tally['total']:,} bundles{counts}")
            waits = await self._look_at_waits(await self._look_at_holds(_LULL_SECONDS))
            if waits := waits + self._holds.status() + self._excuses.status(instant(None)):
                texts += waits
            elif messages.is_terminal and self._latest and self._types is _EVERYTHING:
                texts.append(_under_way(self._latest))
            if texts:
                self._line.show("; ".join(texts))


def _print(lines: Iterable[Line]) -> None:
    for at, sentence in lines:
        messages.line((at[11:19], "dim"), "  ", told(sentence))


def _under_way(event: Event) -> str:
    if event.get("dueAt") and (left := instant(event["dueAt"]) - instant(None)) > 0:
        return f"{event['node']} goes on in {duration(left / SECOND)}"
    if event["type"] != "AttemptStarted":
        return "running"
    return f"{event['node']}: attempt {event['attempt']}, {lasted(event['at'], None)} so far"
