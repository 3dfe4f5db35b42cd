"""What runs would have done under another definition."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typing_extensions import TypedDict

from ...core.connection import Connection
from ...core.errors import RefusedError
from ...core.events import ENDED, ConnectionDeployed, Event, Phase, RunStatus
from ...core.ids import FAR_SIDES, NO_WORKFLOW
from ...core.plan import Plan
from ...log.clock import wall_clock
from ...projections.paging import Page, every
from ...projections.runs import ALL_RUNS, RunFilter
from ...service.session import Session
from ...service.store import Store
from .. import definitions
from ..answers.failures import Failure, optional_failure
from ..answers.rows import shown_outputs
from ..answers.values import Values, shown
from ..arguments.keys import Cursor, Limit
from ..arguments.lookup import run_row
from ..declaration.operation import Noun, operation
from ..declaration.parameters import Fields, Key
from ..definitions import Definition
from ..runs import Runs
from ..runs.lists import OnlyRuns
from .differences import Difference, shown_difference, shown_side

if TYPE_CHECKING:
    from ...consumers.replay import verdict as verdicts
    from ...consumers.replay.connections import Connections
    from ...consumers.replay.recording import Recording
    from ...core.run.state import Run

_TRIALS_AT_ONCE = 20
"""A page of trials is short, since each one replays a whole run."""


class Unanswered(TypedDict):
    """The attempt that a replay stopped at, with the request that it would send.

    With `question`, it is what the step's `reconcile` would ask about that attempt.
    `status` is the run's at that point. If it was already on its way to an end, as during a rollback,
    `stopping` is the status that it was heading for and `reason` the failure behind that.
    """

    node: str
    bundle: list[int]
    phase: Phase
    question: bool
    attempt: int
    request: dict[str, Any] | None
    why: str
    status: RunStatus
    stopping: RunStatus | None
    reason: Failure | None


class RepeatedOrder(TypedDict):
    """A recorded resume, discard or cancel. `refusal` says why it did not apply to the replay."""

    order: str
    seq: int
    actor: str | None
    reason: str | None
    refusal: str | None


class Trial(TypedDict):
    """A run under another definition. If it is `stopped` for want of an answer, it has no `status`.

    `passes` holds how each pass ended. `assumedAnswers` counts the changed requests that got an old answer.
    `misfit` says why the recorded run could not be resumed on this definition.
    """

    id: str
    workflow: str
    revision: str
    status: RunStatus | None
    reason: Failure | None
    handledErrors: int
    incomplete: int
    outputs: dict[str, Any]
    passes: list[RunStatus]
    recordedRevision: str
    recordedStatus: RunStatus
    recordedPasses: list[RunStatus]
    same: bool
    stopped: Unanswered | None
    differences: list[Difference]
    differenceCount: int
    assumedAnswers: int
    orders: list[RepeatedOrder]
    misfit: str | None


@dataclass(frozen=True, slots=True)
class RunQuery:
    only: OnlyRuns = ALL_RUNS
    limit: Limit = 50
    cursor: Cursor = None


_Runs = Annotated[
    RunQuery, Fields("RunQuery", RunQuery), Key("The filters and paging of the list of runs.", default={})
]
Assume = Annotated[bool, Key("Give a changed request the old one's answer.")]
_TRIAL = {"heavy": True, "reads_only": True}


class Trials(Noun):
    tag = "log"

    @operation("try_definition_on_run", "POST /runs/{run}/replay", "operator", request="Other", **_TRIAL)
    async def trial(self, run: str, definition: Definition, *, assume_same_answers: Assume = False) -> Trial:
        """What would have differed, had the run used this definition and got the answers that it got.

        A changed request stops the trial, unless it is assumed to get the answer that the old one got.
        Nothing changes. It takes an operator, since it runs a definition's inline nodes.
        """
        plan = (await definitions.compiled(self._session, definition)).plan
        store = await self._store()
        row = await run_row(store, run)
        _check_workflow(plan, row.workflow)
        trial = await trial_of(self._session, row.id, plan, await connections_for(store), assume_same_answers)
        if trial is None:
            raise RefusedError(f"Run {row.id} has not ended, so there is nothing to compare with.", "running")
        return trial

    async def trials(
        self,
        definition: Definition,
        only: RunFilter = ALL_RUNS,
        *,
        limit: int | None = None,
        assume_same_answers: Assume = False,
    ) -> AsyncGenerator[Trial, None]:
        """A trial of each of the workflow's runs that match and have ended, newest first."""
        if isinstance(definition, str | PathLike):  # read once, or a save meanwhile would split the trials
            definition = await asyncio.to_thread(definitions.text_of, Path(definition))

        def fetch(limit: int, cursor: str | None) -> Awaitable[Page[Trial]]:
            runs = RunQuery(only, min(limit, _TRIALS_AT_ONCE), cursor)
            return self.trial_page(definition, runs, assume_same_answers=assume_same_answers)

        async for trial in every(fetch, limit=limit):
            yield trial

    @operation("try_definition_on_runs", "POST /replay", "operator", request="OtherForMany", **_TRIAL)
    async def trial_page(
        self, definition: Definition, runs: _Runs, *, assume_same_answers: Assume = False
    ) -> Page[Trial]:
        """A page of trials, of the workflow's runs that match and have ended, newest first."""
        plan, only = (await definitions.compiled(self._session, definition)).plan, runs.only
        _check_workflow(plan, only.workflow or plan.workflow)
        only = replace(only, workflow=plan.workflow, statuses=only.statuses or ENDED)
        page = await Runs(self._target).list(only, limit=runs.limit, cursor=runs.cursor)
        store = await self._session.open()
        given = plan, await connections_for(store), assume_same_answers
        trials = [
            await trial_of(self._session, run["id"], *given) for run in page["items"] if not run["erased"]
        ]
        return {"items": [trial for trial in trials if trial], "cursor": page["cursor"]}


async def trial_of(
    session: Session, run: str, plan: Plan, connections: "Connections", assuming: bool
) -> Trial | None:
    """None if the run has not ended."""
    from ...consumers.replay.recording import Recording
    from ...consumers.replay.sandbox import Overlay
    from ...consumers.replay.trial import try_definition

    store = await session.open()
    recording, payloads = await Recording.of(store.histories(), run, connections), Overlay(store.payloads)
    if not recording.run.finished:
        return None
    verdict = await try_definition(recording, plan, session.catalog(), payloads, assume_same_answers=assuming)
    return await shown(payloads, lambda values: shown_trial(recording, verdict, values))


async def connections_for(store: Store, coming: Iterable[Connection] = ()) -> "Connections":
    """Those that are `coming` count as deployed just now."""
    from ...consumers.replay.connections import Connections

    page = partial(store.projections.events.page, FAR_SIDES, types=[ConnectionDeployed.__name__])
    bodies = (ConnectionDeployed(each, None, None) for each in coming)
    unlogged = [Event(FAR_SIDES, 0, wall_clock(), NO_WORKFLOW, None, 0, body) for body in bodies]
    return Connections([event async for event in every(page)] + unlogged)


def _check_workflow(plan: Plan, workflow: str) -> None:
    if plan.workflow != workflow:
        raise RefusedError(f"The file defines the workflow {plan.workflow}, not {workflow}.", "misfit")


def shown_trial(recording: "Recording", verdict: "verdicts.Verdict", values: Values) -> Trial:
    from ...core.run.resume.guards import misfit

    run, stop = verdict.run, verdict.unanswered
    return {
        "id": run.id,
        "workflow": run.workflow,
        "revision": run.plan.revision,
        "status": None if stop else run.status,
        "reason": None if stop else optional_failure(run.error, values),
        "handledErrors": run.handled_errors,
        "incomplete": len(run.records),
        "outputs": {} if stop else shown_outputs(run.outputs, values),
        "passes": verdict.statuses,
        "recordedRevision": recording.run.plan.revision,
        "recordedStatus": recording.run.status,
        "recordedPasses": recording.statuses,
        "same": not stop and not verdict.difference_count and verdict.statuses == recording.statuses,
        "stopped": _stopped(stop, run, values) if stop else None,
        "differences": [shown_difference(each, values) for each in verdict.differences],
        "differenceCount": verdict.difference_count,
        "assumedAnswers": verdict.assumed,
        "orders": [
            {
                "order": each.verb,
                "seq": each.event.seq,
                "actor": getattr(each.event.body, "actor", None),
                "reason": getattr(each.event.body, "reason", None),
                "refusal": each.refusal,
            }
            for each in verdict.orders
        ],
        "misfit": misfit(recording.run, run.plan),
    }


def _stopped(stop: "verdicts.Unanswered", run: "Run", values: Values) -> Unanswered:
    return {
        "node": stop.place.node,
        "bundle": list(stop.place.bundle),
        "phase": stop.place.phase,
        "question": stop.place.question,
        "attempt": stop.attempt,
        "request": shown_side(stop.request, values),
        "why": stop.why,
        "status": run.status,
        "stopping": run.stop.status if run.stop else None,
        "reason": optional_failure(run.stop.error if run.stop else None, values),
    }
