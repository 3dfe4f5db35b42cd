"""The nodes that have side effects. Those with a `url` name their far side, and the others are never held."""

import contextvars
from datetime import timedelta
from functools import partial

from pydantic import BaseModel

from mulligan.nodes import Context, node
from mulligan.nodes.catalog import Catalog
from mulligan.nodes.interface import Bundles, Companion, Pause, Transaction
from tests.simulation.far_side import TIMEOUT_SECONDS

FAR_SIDE = contextvars.ContextVar("far side")


class Target(BaseModel, extra="allow"):
    url: str | None = None
    headers: dict[str, str] = {}


def _on_connection(own, connection):
    return {**own, **connection, "url": connection["url"] + own["url"]}


_calling = partial(
    node, timeout_seconds=TIMEOUT_SECONDS, far_side=lambda config: config.url, on_connection=_on_connection
)


@_calling("sim:work", repeatable=True, passes_key=True, expected_failures=True)
async def work(config: Target, context: Context):
    return await FAR_SIDE.get().write(config, context)


@_calling("sim:once", passes_key=True)
async def once(config: Target, context: Context):
    return await FAR_SIDE.get().write(config, context)


@_calling("sim:dial", connects_first=True)
async def dial(config: Target, context: Context):
    await FAR_SIDE.get().connect(config, context)
    return await FAR_SIDE.get().write(config, context)


_STAGING = Transaction(Companion("sim:work"), Companion("sim:work"), staged=True)


@_calling("sim:staged", repeatable=True, transaction=lambda config: _STAGING)
async def staged(config: Target, context: Context):
    return await FAR_SIDE.get().write(config, context)


@_calling("sim:poll", repeatable=True)
async def poll(config: Target, context: Context):
    answer = await FAR_SIDE.get().write(config, context)
    return answer if context.memo else Pause(context.now() + timedelta(seconds=1), memo="again")


@_calling("sim:pages", ports=("item", "done"), main_port="done", role="loop", repeatable=True)
async def pages(config: Target, context: Context):
    await FAR_SIDE.get().write(config, context)
    return Bundles(["last page"]) if context.memo else Bundles(["first page"], memo="more")


@_calling("sim:ask", repeatable=True)
async def ask(config: Target, context: Context):
    return await FAR_SIDE.get().look_up(config, context)


@_calling("sim:health", repeatable=True)
async def health(config: Target, context: Context):
    return await FAR_SIDE.get().report_health(config, context)


CATALOG = Catalog([work, once, dial, staged, poll, pages, ask, health])
