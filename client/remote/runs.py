"""Runs, through the API."""

from collections.abc import AsyncGenerator, Collection, Mapping
from typing import Any, cast

from ...core.errors import UnreachableError
from ...projections.paging import PAGE_LIMIT
from ...projections.runs import ALL_RUNS, RunFilter
from ...projections.steps import ALL_STEPS, StepFilter
from ..shapes import Edit, Event, Page, Run, Step
from .connection import Operations, Patience
from .wire import Definition, correction, segment, source_of


class Runs(Operations):
    async def start(
        self,
        workflow: Definition | str,
        input: Any = None,
        vars: Mapping[str, Any] | None = None,
        *,
        reason: str | None = None,
    ) -> Run:
        """Start a definition, which deploys nothing, or the deployed workflow of that name."""
        what: dict[str, Any] = (
            {"workflow": workflow} if isinstance(workflow, str) else {"definition": await source_of(workflow)}
        )
        return cast(Run, await self._connection.post("runs", **what, input=input, vars=vars, reason=reason))

    async def retry(self, run: str, *, force: bool = False, reason: str | None = None) -> Run:
        """Start a new run from this one's payload and variables, and return the new one."""
        return await self._order(run, "retry", force=force, reason=reason)

    async def resume(
        self,
        run: str,
        *,
        definition: Definition | None = None,
        same_revision: bool = False,
        from_node: str | None = None,
        edit: Edit | None = None,
        force: bool = False,
        reason: str | None = None,
    ) -> Run:
        """Begin a new pass of a run that has ended."""
        changes = await correction(definition, same_revision, edit) | {"from": from_node}
        return await self._order(run, "resume", **changes, force=force, reason=reason)

    async def cancel(
        self, run: str, *, rollback: bool = False, reason: str | None = None, detach: bool = False
    ) -> Run:
        """Stop a run and its children, and wait until it has ended unless `detach`."""
        found = await self._order(run, "cancel", rollback=rollback, reason=reason, detach=detach)
        return found if detach or found["finishedAt"] else await self.wait(found["id"])

    async def _order(self, run: str, verb: str, **body: Any) -> Run:
        return cast(Run, await self._connection.post(f"runs/{segment(run)}/{verb}", **body))

    async def wait(self, run: str) -> Run:
        """The run once it has ended, also across a restart of the server."""
        patience = Patience()
        while True:
            try:
                found: Run = await self._connection.get(f"runs/{segment(run)}/wait")
            except UnreachableError as error:
                await patience.bear(error)
                continue
            if found["finishedAt"]:
                return found
            patience.renew()

    def follow(self, run: str, after: int = 0, *, types: Collection[str] = ()) -> AsyncGenerator[Event, None]:
        """The run's events after that `seq`, as they happen, until it has ended."""
        return self._connection.stream(f"runs/{segment(run)}/follow", after=after, type=[*types])

    async def show(self, run: str) -> Run:
        return cast(Run, await self._connection.get(f"runs/{segment(run)}"))

    async def steps(
        self,
        run: str,
        only: StepFilter = ALL_STEPS,
        *,
        limit: int = 200,
        cursor: str | None = None,
        whole: bool = False,
    ) -> Page[Step]:
        path = f"runs/{segment(run)}/steps"
        return await self._connection.page(path, only, limit=limit, cursor=cursor, whole=whole)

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
        only = {"after": after, "node": node, "step": step, "type": [*types]}
        path = f"runs/{segment(run)}/history"
        return cast(
            Page[Event], await self._connection.get(path, **only, limit=limit, cursor=cursor, whole=whole)
        )

    async def list(
        self, only: RunFilter = ALL_RUNS, *, limit: int = 50, cursor: str | None = None
    ) -> Page[Run]:
        """Newest first, children included."""
        return await self._connection.page("runs", only, limit=limit, cursor=cursor)
