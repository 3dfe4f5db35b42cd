"""Deploying, and undeploying."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated

from ...core import exact_json
from ...core.commands import Deploy, Undeploy
from ...core.errors import MulliganError, RefusedError
from ...core.events import Body, CommandRejected
from ...core.spelling import quoted
from ...service.orders import new_id
from ...service.remedies import refusal_of
from ...service.store import Store
from .. import definitions
from ..answers.validation import ConnectionRevision, connection_revision
from ..arguments.keys import Reason
from ..arguments.lookup import name_and_seen, seen_of, workflow_row
from ..declaration.operation import Noun, operation
from ..declaration.parameters import Key
from .answers import Workflow, shown_workflow
from .batch import compile_all
from .connections import deploy_connections
from .naming import Deployables
from .open_work import OpenWork, open_work
from .texts import own_text
from .topics import beginnings
from .webhook_secrets import check_secrets

_Seen = Annotated[
    Sequence[str],
    Key(
        "Each is `NAME@SEQ`. Nothing is deployed if that workflow has been deployed or undeployed since.",
        kind=list[str],
        write=list,
        default=[],
    ),
]


class Undeployed(Workflow):
    """A workflow with the work that it keeps. The deployed `callers` now fail where they call it."""

    open: OpenWork
    callers: list[str]


class Deploying(Noun):
    tag = "workflows"

    @operation("deploy", "POST /workflows", "operator")
    async def deploy(
        self, workflows: Deployables, *, reason: Reason = None, seen: _Seen = ()
    ) -> list[Workflow | ConnectionRevision]:
        """Nothing is deployed if a definition has an error, or if the server lacks a webhook's secret.

        It activates only what was not deployed. The answer has the workflows, and after them the connections.
        """
        session = self._session
        by_name, connections = await compile_all(session, workflows)
        seqs = await _seqs(await session.store(), by_name, seen)
        store = await session.store(create=bool(by_name or connections))
        unchecked = await check_secrets(session, [each.plan for each in by_name.values()])
        marks = await beginnings(session, [each.plan for each in by_name.values()], connections)
        await deploy_connections(session, connections.values(), self._actor, reason)
        await definitions.record(session, by_name.values(), self._actor)
        deploy = partial(Deploy, actor=self._actor, reason=reason)
        orders = [
            deploy(
                id=new_id(),
                seen=seqs[name],
                workflow=name,
                revision=each.plan.revision,
                bookmarks=marks[name],
                source=await own_text(store, each),
            )
            for name, each in by_name.items()
        ]
        answers = dict(zip(by_name, await session.orders.submit(orders), strict=True))
        await self._tell_webhooks()
        _require_all(answers, connections)
        shown = [
            await shown_workflow(store, await workflow_row(store, name), unchecked.get(name))
            for name in by_name
        ]
        return [*shown, *map(connection_revision, connections.values())]

    @operation("undeploy", "POST /workflows/{name}/undeploy", "operator", request="Order")
    async def undeploy(self, name: str, *, reason: Reason = None) -> Undeployed:
        """End its triggers, and let it take no new work. Its history, its state and its open work stay."""
        store = await self._store()
        row = await workflow_row(store, name)
        order = partial(Undeploy, actor=self._actor, reason=reason)
        await self._session.orders.give(order(id=new_id(), workflow=row.name, seen=seen_of(name, row.seq)))
        await self._tell_webhooks()
        shown = await shown_workflow(store, await workflow_row(store, name))
        return {**shown, "open": await open_work(store, row.name), "callers": await _callers(store, row.name)}

    async def _tell_webhooks(self) -> None:
        if self._session.on_deploy:
            with suppress(MulliganError):
                await self._session.on_deploy()


def _require_all(answers: Mapping[str, Body], connections: Collection[str]) -> None:
    """Each workflow decides for itself, so one may lose a race while the others are deployed."""
    refusals = [refusal_of(each) for each in answers.values() if isinstance(each, CommandRejected)]
    if not refusals:
        return
    lines = list(map(str, refusals))
    taken = [name for name, each in answers.items() if not isinstance(each, CommandRejected)]
    if taken := [*taken, *(f"the connection {name}" for name in connections)]:
        lines.append(f"The rest has been deployed: {', '.join(taken)}.")
    raise RefusedError("\n".join(lines), refusals[0].code)


async def _seqs(store: Store, names: Collection[str], seen: Sequence[str]) -> dict[str, int]:
    """What each deployment is pinned to. One that is sure to be stale is refused before any is made."""
    workflows = store.projections.workflows
    seqs = dict.fromkeys(names, 0) | {row.name: row.seq for row in await workflows.ever_deployed()}
    for pin in seen:
        name, seq = name_and_seen(pin)
        if seq is None or name not in names:
            raise RefusedError(
                f"{quoted(pin)} must be NAME@SEQ, of a workflow in this deployment.", "bad-input"
            )
        if (latest := next(iter(await workflows.deployments(name)), None)) and latest.seq > seq:
            news = f"{'deployed' if latest.revision else 'undeployed'} by {latest.actor}"
            raise RefusedError(f"{name} has been {news} in the meantime. Nothing has been changed.", "stale")
    return seqs


async def _callers(store: Store, name: str) -> list[str]:
    """The deployed workflows that call it by its very name, and not by an expression."""
    found = []
    for row in await store.projections.workflows.deployed():
        calls = (node for node in (await store.revision(row.revision)).plan.nodes.values() if node.is_call)
        if any(exact_json.loads(node.action.config).get("name") == name for node in calls):
            found.append(row.name)
    return found
