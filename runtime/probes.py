"""Sends a connection's own probe, which belongs to no run."""

import asyncio

from ..core.attempts import Emit, Outcome, Task, TimedOut
from ..core.connection import Connection
from ..core.plan import Plan
from ..core.values import NULL
from .runner import Runner


async def probe(runner: Runner, plan: Plan, connection: Connection | None) -> Outcome:
    """`plan` is that of a step that waits for it. If the probe has been taken away, steps are to find out."""
    if connection is None or (action := connection.probe) is None:
        return Emit(NULL)
    task = Task(
        run="probe", step=0, node=connection.name, attempt=1, plan=plan, action=action, connection=connection
    )
    prepared = runner.prepare_now(task) or await runner.prepare(task)
    limit = asyncio.timeout(action.timeout_seconds)

    def stop_the_clock() -> None:
        if not limit.expired():  # a node may answer though it has been stopped
            limit.reschedule(None)

    try:
        async with limit:
            return prepared.outcome or await runner.execute(prepared, None, stop_the_clock)
    except TimeoutError:
        return TimedOut()
