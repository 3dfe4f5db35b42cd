"""The log as an outside reader sees it: every event with the time when it became durable, and their fold."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass

from mulligan.core import machine
from mulligan.core.errors import CorruptLogError
from mulligan.core.events import Event
from mulligan.core.far_sides.state import FarSides
from mulligan.core.ids import FAR_SIDES
from mulligan.core.plan import Plan
from mulligan.core.run.resume.scope import BundlesNeededError
from mulligan.core.run.state import Run
from mulligan.core.values import Elements, Fields, Masked, Row, Rows, Stored
from mulligan.runtime.values.data import stored_keys
from mulligan.schemas.codec import decode_chained, digest
from tests.simulation.loop import PROCESS, Process


@dataclass(slots=True)
class Entry:
    event: Event
    previous: bytes
    data: bytes
    partition: int
    offset: int
    commit: int
    time: float
    process: Process | None  # that decided it, and when
    decided: float | None

    @property
    def body(self):
        return self.event.body


class Replay:
    def __init__(self, world, payloads):
        self.entries = []
        self.streams = defaultdict(list)
        self.states = {}
        self.runs = {}
        self.plans = {}
        self.unfoldable = {}  # stream: why
        self.missing_values = []
        self._world = world
        self._payloads = payloads
        self._commits = 0
        self._decided = {}

    def note_decided(self, events):
        """An event has only the time by its host's clock."""
        for event in events:
            self._decided[event.stream, event.seq, event.at] = PROCESS.get(), self._world.loop.now

    def add(self, partition, records, offsets):
        self._commits += 1
        for record, offset in zip(records, offsets, strict=True):
            event, previous = decode_chained(record.data)
            place = partition, offset, self._commits, self._world.loop.now
            origin = self._decided.pop((event.stream, event.seq, event.at), (None, None))
            entry = Entry(event, previous, record.data, *place, *origin)
            self.entries.append(entry)
            self.streams[event.stream].append(entry)
            if self._world.story is not None:
                self._world.tell(describe(event))
            self._look_for_values(event)
            try:
                self._fold(event)
            except Exception as error:
                self.unfoldable.setdefault(event.stream, f"event {event.seq}: {error!r}")

    def _fold(self, event):
        try:
            state = machine.fold(self.states.get(event.stream), event, self.plans)
        except BundlesNeededError:
            state = self.fold(self.streams[event.stream])
        self.states[event.stream] = state
        if isinstance(state, Plan):
            self.plans[state.revision] = state
        elif isinstance(state, Run):
            self.runs[state.id] = state

    def _look_for_values(self, event):
        for name in ("input", "output", "outputs", "payload"):
            value = getattr(event.body, name, None)
            if isinstance(value, Stored | Rows | Row | Fields | Elements | Masked):
                try:
                    for key in stored_keys(value, self._payloads):
                        self._payloads.get(key)
                except CorruptLogError as error:
                    self.missing_values.append(f"event {event.seq} of {event.stream}: {error}")

    def fold(self, entries, keeps_bundles=False):
        state = None
        try:
            for entry in entries:
                state = machine.fold(state, entry.event, self.plans, keeps_bundles=keeps_bundles)
        except BundlesNeededError:
            return self.fold(entries, keeps_bundles=True)
        return state

    @property
    def far_sides(self):
        return self.states.get(FAR_SIDES) or FarSides()

    def last_digest(self, stream):
        return digest(self.streams[stream][-1].data) if stream in self.streams else None

    def of(self, kind, stream=None):
        entries = self.entries if stream is None else self.streams.get(stream, ())
        return [entry for entry in entries if isinstance(entry.event.body, kind)]


def describe(event):
    dull = ("source", "plan", "config", "timeout_seconds", "duration_seconds", "vars", "actor", "message")
    facts = []
    for field in dataclasses.fields(event.body):
        value = getattr(event.body, field.name)
        if field.name == "error" and value:
            value = f"{value.kind}/{value.code}/{value.effect}"
        if field.name not in dull and value not in (None, (), {}, "main") and value is not False:
            facts.append(f"{field.name}={str(getattr(value, 'json', value))[:110]}")
    stream = event.stream[: event.stream.find(":") + 9]
    return f"{event.workflow} {stream} {event.seq} {type(event.body).__name__} {' '.join(facts)}"
