"""Replaying a run: to one of its events, or under another definition. Neither changes anything."""

from collections.abc import AsyncGenerator, Awaitable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..core.errors import RefusedError
from ..projections.runs import ALL_RUNS, RunFilter
from . import definitions
from .definitions import Definition
from .operations import Operations, run_row
from .pages import TRIALS_AT_ONCE, every
from .replay_shapes import RunThen, Trial
from .runs import Runs
from .shapes import Page
from .store import Store
from .values import shown

if TYPE_CHECKING:
    from ..core.plan import Plan

_ENDED = ("succeeded", "warning", "failed", "cancelled")


class Replays(Operations):
    async def at(self, run: str, seq: int | None = None) -> RunThen:
        """The run just after its event `seq`, by default the last."""
        from ..consumers.replay.snapshot import snapshot
        from .replay_views import run_then

        store = await self._session.store()
        run = await store.projections.runs.resolve(run)
        last_seq = await store.projections.events.last_seq(run)
        if seq is not None and not 1 <= seq <= last_seq:
            raise RefusedError(f"Run {run} has the events 1 to {last_seq}, so there is no {seq}.", "bad-seq")
        found = await snapshot(store.histories(), run, seq or last_seq)
        return await shown(store.payloads, lambda values: run_then(found, last_seq, values))

    async def trial(self, run: str, definition: Definition, *, assume_same_answers: bool = False) -> Trial:
        """What would have differed, had the run used this definition and got the answers that it got.

        A changed request stops the trial, unless it is assumed to get the answer that the old one got.
        """
        plan = (await definitions.compiled(self._session, definition)).plan
        store = await self._session.store()
        row = await run_row(store, run)
        _check_workflow(plan, row.workflow)
        trial = await self._trial(store, row.id, plan, assume_same_answers)
        if trial is None:
            raise RefusedError(f"Run {row.id} has not ended, so there is nothing to compare with.", "running")
        return trial

    async def trials(
        self,
        definition: Definition,
        only: RunFilter = ALL_RUNS,
        *,
        limit: int | None = None,
        assume_same_answers: bool = False,
    ) -> AsyncGenerator[Trial, None]:
        """A trial of each of the workflow's runs that match and have ended, newest first."""
        compiled = await definitions.compiled(self._session, definition)

        def fetch(limit: int, cursor: str | None) -> Awaitable[Page[Trial]]:
            options: dict[str, Any] = {"cursor": cursor, "assume_same_answers": assume_same_answers}
            return self.trial_page(compiled, only, limit=min(limit, TRIALS_AT_ONCE), **options)

        async for trial in every(fetch, limit=limit):
            yield trial

    async def trial_page(
        self,
        definition: Definition,
        only: RunFilter = ALL_RUNS,
        *,
        limit: int = TRIALS_AT_ONCE,
        cursor: str | None = None,
        assume_same_answers: bool = False,
    ) -> Page[Trial]:
        plan = (await definitions.compiled(self._session, definition)).plan
        _check_workflow(plan, only.workflow or plan.workflow)
        only = replace(only, workflow=plan.workflow, statuses=only.statuses or _ENDED)
        runs = await Runs(self._session, self._actor).list(only, limit=limit, cursor=cursor)
        store = await self._session.open()
        trials = [await self._trial(store, run["id"], plan, assume_same_answers) for run in runs["items"]]
        return {"items": [trial for trial in trials if trial], "cursor": runs["cursor"]}

    async def _trial(self, store: Store, run: str, plan: "Plan", assuming: bool) -> Trial | None:
        from ..consumers.replay.recording import Recording
        from ..consumers.replay.sandbox import Overlay
        from ..consumers.replay.trial import try_definition
        from .replay_views import trial

        recording, payloads = await Recording.of(store.histories(), run), Overlay(store.payloads)
        if not recording.run.finished:
            return None
        catalog = self._session.catalog()
        verdict = await try_definition(recording, plan, catalog, payloads, assume_same_answers=assuming)
        return await shown(payloads, lambda values: trial(recording, verdict, values))


def _check_workflow(plan: "Plan", workflow: str) -> None:
    if plan.workflow != workflow:
        raise RefusedError(f"The file defines the workflow {plan.workflow}, not {workflow}.", "misfit")
