"""The values that workflows keep between their runs, and how they came to be."""

from dataclasses import dataclass

from ..core import events as e
from ..core.clock import Instant
from ..core.values import Value
from ..schemas.codec import decode_event
from .changes import Changes
from .events import body_of
from .queries import Queries
from .text import storable


@dataclass(frozen=True, slots=True)
class StateChange:
    at: Instant
    values: dict[str, Value]
    unset: tuple[str, ...]
    dropped: dict[str, Value]
    run: str | None
    actor: str | None
    reason: str | None


def project_state(changes: Changes, event: e.Event, body: e.StateWritten) -> None:
    workflow = storable(event.workflow)
    changes.row("state_changes", workflow, event.seq)["at"] = event.at
    for name in (*body.values, *body.unset):
        changes.row("state", workflow, storable(name))["written_seq"] = event.seq


class State(Queries):
    async def values(self, workflow: str) -> dict[str, Value]:
        rows = await self._rows("state_entries", workflow=workflow)
        written = ((name, body_of(data, e.StateWritten).values.get(name)) for name, data in rows)
        return {name: value for name, value in written if value is not None}

    async def changes(self, workflow: str, limit: int) -> list[StateChange]:
        """Newest first."""
        return list(map(_change, await self._column("state_changes", workflow=workflow, limit=limit)))


def _change(data: bytes) -> StateChange:
    body = body_of(data, e.StateWritten)
    at = decode_event(data).at
    return StateChange(at, body.values, body.unset, body.dropped, body.by_run, body.actor, body.reason)
