"""A run's events as lines of a story: afterwards, or while it happens."""

import asyncio
from collections.abc import Collection
from contextlib import aclosing
from datetime import UTC, datetime

from ..client import Client
from ..client.narration import Sentence, duration, narrate
from ..client.shapes import Event
from ..client.tasks import stop
from ..core.events import EVENT_TYPES
from .terminal import Part, Progress, messages, progress

TELLING_TYPES = EVENT_TYPES.keys() - {"AttemptStarted", "BundleStarted", "BundleFinished", "MergeReleased"}
"""Less the commonest of the events whose sentences are always routine."""

_STYLES = {"good": "green", "bad": "red", "warn": "yellow", "plain": ""}

# What is read of a run narrows as a loop turns out long, so that following it costs little.
_EVERYTHING = TELLING_TYPES | {"AttemptStarted"}
_TROUBLE = TELLING_TYPES - {"AttemptSucceeded", "UndoRequested", "ConfirmRequested"}
_OUTLINE = {
    "LoopFinished",
    "StepFailed",
    "CancelRequested",
    "RollbackStarted",
    "CommitStarted",
    "RunFinished",
}
_BUNDLE_EVENTS_READ = 300
_BUNDLE_LINES = 40
_TICK_SECONDS = 0.5


def told(sentence: Sentence) -> Part:
    return sentence.text, "dim" if sentence.routine else _STYLES[sentence.tone]


async def follow(client: Client, run: str, after: int = 0) -> None:
    """Tell what happens after that `seq` on standard error, until the run has ended."""
    with progress() as line:
        teller = _Teller(client, run, line)
        ticking = asyncio.create_task(teller.tick_for_ever())
        try:
            await teller.tell(after)
        finally:
            await stop(ticking)


class _Teller:
    def __init__(self, client: Client, run: str, line: Progress) -> None:
        self._client = client
        self._run = run
        self._line = line
        self._bundle_events = self._bundle_lines = 0
        self._latest: Event | None = None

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
                    self._hear(event)
                    if types is not self._types:
                        break

    def _hear(self, event: Event) -> None:
        self._latest, sentence, in_bundle = event, narrate(event), bool(event["bundle"])
        self._bundle_events += in_bundle
        if sentence.routine or (in_bundle and self._bundle_lines >= _BUNDLE_LINES):
            return
        messages.line((event["at"][11:19], "dim"), "  ", told(sentence))
        self._bundle_lines += in_bundle
        if in_bundle and self._bundle_lines == _BUNDLE_LINES:
            messages.line(("The history has the rest of the bundles; here they are only counted.", "dim"))
        if event["type"] == "LoopFinished" and not in_bundle:
            self._bundle_events = self._bundle_lines = 0

    async def tick_for_ever(self) -> None:
        steps = (await self._client.store(caught_up=False)).projections.steps
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            texts = []
            for tally in await steps.bundle_tallies(self._run):
                if (done := tally.succeeded + tally.failed + tally.parked) < tally.total:
                    trouble = {"failed": tally.failed, "parked": tally.parked}
                    counts = "".join(f", {count:,} {word}" for word, count in trouble.items() if count)
                    texts.append(f"{tally.node}: {done:,} of {tally.total:,} bundles{counts}")
            if messages.is_terminal and self._latest and self._types is _EVERYTHING:
                texts.append(_under_way(self._latest))
            if texts:
                self._line.show("; ".join(texts))


def _under_way(event: Event) -> str:
    now = datetime.now(UTC)
    if event.get("dueAt") and (left := (datetime.fromisoformat(event["dueAt"]) - now).total_seconds()) > 0:
        return f"{event['node']} goes on in {duration(left)}"
    if event["type"] != "AttemptStarted":
        return "running"
    elapsed = (now - datetime.fromisoformat(event["at"])).total_seconds()
    return f"{event['node']}: attempt {event['attempt']}, {duration(max(elapsed, 0))} so far"
