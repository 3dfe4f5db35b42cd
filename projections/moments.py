"""A run as it was at one of its events, and the events of single steps, without reading its history."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..core.clock import Instant
from ..core.events import Event, StepCancelled
from ..schemas.codec import decode_event
from .database import Database, model
from .events import body_of
from .statements import statement
from .steps import NodeCount, StepState

STATE_AFTER: dict[str, StepState] = {
    "AttemptStarted": "running",
    "MergeReleased": "running",
    "PageRequested": "running",
    "LoopStarted": "running",
    "UndoRequested": "running",
    "ConfirmRequested": "running",
    "StepReopened": "running",
    "RetryScheduled": "retrying",
    "WaitStarted": "waiting",
    "ChildRequested": "waiting",
    "AttemptSucceeded": "succeeded",
    "LoopFinished": "succeeded",
    "AttemptFailed": "failed",
    "AttemptTimedOut": "failed",
    "AttemptLost": "failed",
    "StepFailed": "failed",
    "AttemptCancelled": "cancelled",
    "StepCancelled": "cancelled",
    "ErrorRouted": "routed",
    "ErrorIgnored": "ignored",
    "ErrorCommitted": "committed",
    "OutputSubstituted": "substituted",
    "OutputSupplied": "skipped",
    "StepParked": "parked",
    "IncompleteDiscarded": "discarded",
}
"""The state in which an event of each type leaves its step. The other types leave it as it was."""
_STOPPED = ("failed", "cancelled", "undone")


class Mark(NamedTuple):
    """An event of a step, less its contents."""

    step: int
    seq: int
    type: str
    at: Instant
    attempt: int | None


class Moments:
    """The events with which a loop starts and finishes each bundle are left out everywhere."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def node_counts(self, run: str, through: int) -> list[NodeCount]:
        """The steps by state after event `through`. A step that later events are about has no port."""
        fetch, at = self._database.fetch, {"run": run, "through": through}
        rows = await fetch(statement("settled_counts", **at))
        counts = Counter({tuple(row[:4]): row[4] for row in rows})
        undone_nodes = {row[0] for row in rows if row[1] == "undo" or row[2] == "undone"}
        if undone_nodes:
            for node, port, steps in await fetch(statement("undone_later", **at, undone_nodes=undone_nodes)):
                counts[node, "main", "undone", port] -= steps
                counts[node, "main", "succeeded", port] += steps
        # These name the parts of the index that hold the other steps, so that the rest is not read again.
        nodes, phases, states = ({row[column] for row in rows if row[4] < row[5]} for column in range(3))
        where = {"nodes": nodes, "phases": phases, "states": states, "undone_nodes": undone_nodes}
        for node, phase, last, cancel, undone, steps in await fetch(
            statement("unsettled_counts", **at, **where)
        ):
            state = "undone" if undone else STATE_AFTER.get(last, "running")
            if cancel and body_of(cancel, StepCancelled).record:
                state = "parked"
            counts[node, phase, state, None] += steps
        return [model(NodeCount, *key, steps) for key, steps in counts.items() if steps > 0]

    async def less_dropped(
        self, run: str, counts: Sequence[NodeCount], through: int | None
    ) -> list[NodeCount]:
        """The counts without the steps that are superseded, and the undone ones that were replaced.

        Counts as of an event have each step in the state that it was left in, so there all stopped ones go.
        """
        query = statement("left_behind", run=run, nodes={c.node for c in counts}, through=through)
        rows, stopped = await self._database.fetch(query), _STOPPED if through else ("undone",)
        dropped = Counter({(row[0], "main", *row[1:3]): row[3] for row in rows if row[1] in stopped})
        left = (replace(c, steps=c.steps - dropped[c.node, c.phase, c.state, c.port]) for c in counts)
        return [count for count in left if count.steps > 0 and count.state != "superseded"]

    async def marks(self, run: str, steps: Collection[int], limit: int) -> list[Mark]:
        """The first `limit` of each step: by step, and then in order."""
        query = statement("step_marks", run=run, steps=list(steps), limit=limit)
        return [Mark(*row) for row in await self._database.fetch(query)]

    async def last_events(self, run: str, step: int, limit: int, through: int | None = None) -> list[Event]:
        """The step's latest events up to `through`, in order."""
        query = statement("last_step_events", run=run, step=step, through=through, limit=limit)
        return [decode_event(data) for (data,) in await self._database.fetch(query)]
