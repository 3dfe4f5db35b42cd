"""How far a run has come, now or as of one of its events. Nothing here reads a whole history."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from typing_extensions import TypedDict

from ...core import events as e
from ...core.clock import rfc3339
from ...core.errors import RefusedError
from ...core.values import Value
from ...projections.moments import Moments
from ...projections.step_mapping import state_after
from ...projections.steps import BundleTally, NodeCount
from ..answers.failures import Failure, optional_failure
from ..answers.rows import view
from ..answers.values import References, Values, shown
from ..arguments.filters import WORDS, one_of
from ..arguments.keys import Number
from ..arguments.lookup import run_row
from ..declaration.operation import Noun, operation
from ..declaration.parameters import Key
from .steps import Attempt, Held, Step, Supplier, attempts_in

__all__ = ["BundleTally", "NodeCount", "RunProgress"]

_LAST_EVENTS = 60
_OF_ATTEMPTS = [
    name for name, kind in e.EVENT_TYPES.items() if issubclass(kind, e.AttemptStarted | e.AttemptEnded)
]
_OF_HOLDS = [e.StepHeld.__name__, e.StepReleased.__name__]

_At = Annotated[Number | None, Key("As it was after the event with this `seq`.")]
_VALUES = ("input", "config", "output")
_Names = Annotated[
    Collection[str], WORDS, Key("Only these values.", name="value"), one_of("value of a step", _VALUES)
]


class StepCounts(TypedDict):
    """`nodes` leaves out the steps that a resume has dropped. `totals` counts every step, by node."""

    nodes: list[NodeCount]
    totals: dict[str, int]


class StepDetail(TypedDict):
    """The `step` as it is now. The rest is from its latest events, and is empty if it had not begun.

    `values` has those of `input`, `config` and `output` that there are. No other stored value is read but
    those of the `error`. `declined` says why no attempt followed the last. `heldSeconds` is of the holds that
    are over.
    """

    step: Step
    state: str | None
    revision: str | None
    attempts: list[Attempt]
    declined: str | None
    error: Failure | None
    record: str | None
    values: dict[str, Any]
    supplied: Supplier | None
    substituted: bool
    held: Held | None
    heldSeconds: float


class RunProgress(Noun):
    tag = "runs"

    @operation("count_steps", "GET /runs/{run}/counts", "viewer")
    async def step_counts(self, run: str, *, at: _At = None) -> StepCounts:
        store = await self._store()
        row, steps, moments = await run_row(store, run), store.projections.steps, store.projections.moments
        counts = await (steps.node_counts(row.id) if at is None else moments.node_counts(row.id, at))
        totals: Counter[str] = Counter()
        for each in counts:
            totals[each["node"]] += each["steps"]
        if row.passes > 1:
            counts = await moments.less_dropped(row.id, counts, at)
        return {"nodes": counts, "totals": dict(totals)}

    @operation("count_bundles", "GET /runs/{run}/bundles", "viewer")
    async def bundles(self, run: str) -> list[BundleTally]:
        """For each loop, as far as they are projected: it is asked for often, and so waits for nothing."""
        projections = (await self._session.open()).projections
        return await projections.steps.bundle_tallies(await projections.runs.resolve(run))

    @operation("show_step", "GET /runs/{run}/steps/{step}", "viewer")
    async def step(self, run: str, step: Number, *, at: _At = None, values: _Names = ()) -> StepDetail:
        store = await self._store()
        run = await store.projections.runs.resolve(run)
        if (row := await store.projections.steps.get(run, step)) is None:
            raise RefusedError(f"Run {run} has no step {step}.", "not-found")
        events = await _latest_events(store.projections.moments, run, step, at)
        detail = partial(_detail, view(Step, row, References()), events, at is None, values or _VALUES)
        return await shown(store.payloads, detail)


async def _latest_events(moments: Moments, run: str, step: int, at: int | None) -> list[e.Event]:
    """Probes may go on for hours, and must not crowd out the hold, or the attempt that they ask about."""
    events = await moments.last_events(run, step, _LAST_EVENTS, at)
    if len(events) < _LAST_EVENTS:
        return events
    before = events[0].seq - 1
    earlier = await moments.last_events(run, step, 1, before, _OF_HOLDS)
    if not any(isinstance(event.body, e.AttemptStarted) for event in events):
        earlier += await moments.last_events(run, step, 2, before, _OF_ATTEMPTS)
    return sorted(earlier, key=lambda event: event.seq) + events


def _detail(
    step: Step, events: Sequence[e.Event], now: bool, names: Collection[str], read: Values
) -> StepDetail:
    state = step["state"] if events else None
    error = declined = record = emitted = held = None
    held_seconds = 0.0
    values: dict[str, Value | None] = {}
    for event in events:
        body: Any = event.body
        if not now:
            state = state_after(body) or state
        if isinstance(body, e.AttemptStarted):
            values, declined = {"input": body.input, "config": body.config}, None
        elif isinstance(body, e.OutputRecomputed):
            values = {"input": body.input}
        elif isinstance(body, e.RetryDeclined):
            declined = body.message
        elif isinstance(body, e.AttemptSucceeded | e.OutputSupplied | e.LoopFinished):
            error = None
        elif isinstance(body, e.QuestionAnswered):
            error = replace(error, effect="none") if error and not body.found else None
        elif isinstance(body, e.StepHeld):
            held = view(Held, body, since=rfc3339(event.at))
        elif isinstance(body, e.StepReleased):
            held, held_seconds = None, held_seconds + body.held_seconds
        if isinstance(body, e.ErrorSettled | e.AttemptEnded):
            error = getattr(body, "error", error)
        if hasattr(body, "output") and not isinstance(body, e.EditDeferred):
            values["output"], emitted = body.output, body
        record = getattr(body, "record", None) or record
    starts = [index for index, event in enumerate(events) if isinstance(event.body, e.AttemptStarted)]
    supplied = values.get("output") is not None and isinstance(emitted, e.OutputSupplied)
    return {
        "step": step,
        "state": state,
        "revision": events[starts[-1] if starts else -1].revision if events else None,
        "attempts": attempts_in(events[starts[0] :] if starts else [], References()),
        "declined": declined,
        "error": optional_failure(error, read),
        "record": record,
        "values": {name: read.data(values[name]) for name in names if values.get(name) is not None},
        "supplied": view(Supplier, emitted) if supplied else None,
        "substituted": isinstance(emitted, e.OutputSubstituted),
        "held": step["held"] if now else held,
        "heldSeconds": held_seconds,
    }
