"""Starting runs, watching them, and acting on them. Any run may be named by a unique prefix of its id."""

from collections.abc import AsyncGenerator, Collection, Mapping
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from ..core.commands import CancelRun, Fire, ResumeRun, RetryRun, StartRun
from ..core.events import EVENT_TYPES, RunStatus
from ..log.clock import wall_clock
from ..projections.incomplete import IncompleteFilter
from ..projections.paging import PAGE_LIMIT, every
from ..projections.runs import ALL_RUNS, RunFilter
from ..projections.runs import Run as RunRow
from ..projections.steps import ALL_STEPS, StepFilter, StepState
from . import children, definitions, inputs, views
from .definitions import Definition
from .filters import check_cause, check_words
from .operations import Operations, ended, name_and_seen, run_row, seen_of, workflow_row
from .resumes import Correction, sendable
from .session import new_id
from .shapes import Edit, Event, Page, Run, Step
from .store import Store
from .values import shown


class Runs(Operations):
    """With `detach`, an embedded client that brings its own engine leaves the steps to the next one."""

    async def start(
        self,
        workflow: "Definition | str",
        input: Any = None,
        vars: Mapping[str, Any] | None = None,
        *,
        reason: str | None = None,
        detach: bool = False,
    ) -> Run:
        """Start a definition, which deploys nothing, or the deployed workflow of that name."""
        session, run, reason = self._session, new_id(), inputs.checked_reason(reason)
        payload = inputs.taken(input, "the input")
        order: Fire | StartRun
        if isinstance(workflow, str):
            store = await session.store()
            plan = (await store.revision((await workflow_row(store, workflow)).revision)).plan
            name, seen = name_and_seen(workflow)
            order = Fire(id=run, workflow=name, run=run, seen=seen, vars=inputs.variables(plan, vars or {}))
        else:
            definition = await definitions.compiled(session, workflow)
            plan, overrides = definition.plan, inputs.variables(definition.plan, vars or {})
            store = await session.store(create=True)
            await definitions.record(session, definition, self._actor)
            order = StartRun(id=run, workflow=plan.workflow, run=run, revision=plan.revision, vars=overrides)
        await session.require_engine()
        value = await inputs.stored(payload, run, store.payloads)
        return await self._set_going(
            store, replace(order, payload=value, actor=self._actor, reason=reason), detach
        )

    async def retry(
        self, run: str, *, force: bool = False, reason: str | None = None, detach: bool = False
    ) -> Run:
        """Start a new run from this one's payload and variables, and return the new one."""
        store, reason = await self._session.store(), inputs.checked_reason(reason)
        row = await run_row(store, run)
        if not force:
            await children.refuse_retry(store, row)
        deployed = await store.projections.workflows.get(row.workflow) if row.deployed else None
        order = RetryRun(
            id=new_id(),
            workflow=row.workflow,
            run=row.id,
            seen=seen_of(run, row.seq),
            retry=new_id(),
            revision=(deployed or row).revision,
            force=force,
            actor=self._actor,
            reason=reason,
        )
        return await self._set_going(store, order, detach)

    async def resume(
        self,
        run: str,
        *,
        definition: "Definition | None" = None,
        same_revision: bool = False,
        from_node: str | None = None,
        edit: Edit | None = None,
        force: bool = False,
        reason: str | None = None,
        detach: bool = False,
    ) -> Run:
        """Begin a new pass of a run that has ended: from its failure, or else of its open records."""
        session, reason = self._session, inputs.checked_reason(reason)
        correction = await Correction.of(session, definition, same_revision, edit)
        store = await session.store()
        row = await run_row(store, run)
        plan = await correction.plan_for(store, row)
        order = ResumeRun(
            id=new_id(),
            workflow=row.workflow,
            run=row.id,
            seen=seen_of(run, row.seq),
            from_node=from_node,
            force=force,
            actor=self._actor,
            reason=reason,
        )
        order = await correction.applied(session, order, row, plan)
        await session.require_engine()
        if correction.definition is not None:
            await definitions.record(session, correction.definition, self._actor)
        return await self._set_going(store, await sendable(order, store.payloads), detach)

    async def _set_going(
        self, store: Store, order: Fire | StartRun | ResumeRun | RetryRun, detach: bool
    ) -> Run:
        await self._session.order(order)
        if not detach:
            self._session.release()
        # Embedded, the receipt of a retry may come before its run.
        run = order.retry if isinstance(order, RetryRun) else order.run
        row = await store.projections.runs.get(run)
        return await _shown(
            store, row or await self._session.answered(partial(store.projections.runs.get, run))
        )

    async def cancel(
        self, run: str, *, rollback: bool = False, reason: str | None = None, detach: bool = False
    ) -> Run:
        """Stop a run and its children, and wait until it has ended unless `detach`."""
        store = await self._session.store()
        row, reason = await run_row(store, run), inputs.checked_reason(reason)
        await self._session.order(
            CancelRun(
                id=new_id(),
                workflow=row.workflow,
                run=row.id,
                seen=seen_of(run, row.seq),
                rollback=rollback,
                actor=self._actor,
                reason=reason,
            )
        )
        return await (_shown(store, await run_row(store, row.id)) if detach else self.wait(row.id))

    async def wait(self, run: str) -> Run:
        """The run once it has ended, and has made the automatic completions that are due by now.

        Embedded, this continues it if its process has died.
        """
        store, asked_at = await self._session.store(), wall_clock()
        run = await store.projections.runs.resolve(run)

        async def look() -> RunRow | None:
            row = await store.projections.runs.get(run)
            if row and row.incomplete and row.status in ("succeeded", "warning"):
                scheduled = IncompleteFilter(statuses=("scheduled",), run=run)
                async for record in every(store.projections.incomplete.page, scheduled):
                    if (record.next_attempt_at or 0) <= asked_at:
                        return None
                row = await store.projections.runs.get(run)  # a completion may have begun meanwhile
            return row if row and row.finished else None

        return await _shown(store, await self._session.until(look, [run]))

    async def follow(
        self, run: str, after: int = 0, *, types: Collection[str] = ()
    ) -> AsyncGenerator[Event, None]:
        """The run's events after that `seq`, as they happen, until it has ended. Like `wait` otherwise."""
        check_words("event type", types, EVENT_TYPES)
        store = await self._session.store()
        run, events = await store.projections.runs.resolve(run), store.projections.events
        async with aclosing(self._session.changes([run])) as changes:
            async for _ in changes:
                # In this order: if the run has ended, its last event is among those read next.
                over, through = bool(await ended(store, [run])), await events.last_seq(run)
                while after < through:
                    found = await events.page(run, after=after, through=through, types=types)
                    for event in (await views.page(store.payloads, found, views.event))["items"]:
                        yield event
                    after = found.items[-1].seq if found.cursor else through
                if over:
                    return

    async def last_seq(self, run: str) -> int:
        projections = (await self._session.store()).projections
        return await projections.events.last_seq(await projections.runs.resolve(name_and_seen(run)[0]))

    async def show(self, run: str) -> Run:
        store = await self._session.store()
        return await _shown(store, await run_row(store, run))

    async def steps(
        self,
        run: str,
        only: StepFilter = ALL_STEPS,
        *,
        limit: int = 200,
        cursor: str | None = None,
        whole: bool = False,
    ) -> Page[Step]:
        """With `whole`, stored values are read up to 64 MB each, in place of 256 KB."""
        check_words("status of a step", only.statuses, get_args(StepState))
        store = await self._session.store()
        run = await store.projections.runs.resolve(run)
        found = await store.projections.steps.page(run, only, limit=limit, cursor=cursor)
        return await views.page(store.payloads, found, views.step, whole=whole)

    async def history(
        self,
        run: str,
        *,
        after: int = 0,
        node: str | None = None,
        step: int | None = None,
        types: Collection[str] = (),
        limit: int = PAGE_LIMIT,
        cursor: str | None = None,
        whole: bool = False,
    ) -> Page[Event]:
        check_words("event type", types, EVENT_TYPES)
        store = await self._session.store()
        run = await store.projections.runs.resolve(run)
        found = await store.projections.events.page(
            run, after=after, node=node, step=step, types=types, limit=limit, cursor=cursor
        )
        return await views.page(store.payloads, found, views.event, whole=whole)

    async def list(
        self, only: RunFilter = ALL_RUNS, *, limit: int = 50, cursor: str | None = None
    ) -> Page[Run]:
        """Newest first, children included."""
        check_words("status of a run", only.statuses, get_args(RunStatus))
        check_cause(only.cause)
        store = await self._session.store()
        runs, workflows = store.projections.runs, store.projections.workflows
        only = replace(
            only,
            parent=only.parent and await runs.resolve(only.parent),
            retry_of=only.retry_of and await runs.resolve(only.retry_of),
            revision=only.revision and await workflows.resolve_revision(only.revision),
        )
        return await views.page(store.payloads, await runs.page(only, limit=limit, cursor=cursor), views.run)


async def _shown(store: Store, row: RunRow) -> Run:
    return await shown(store.payloads, partial(views.run, row), whole=True)
