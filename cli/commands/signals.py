"""Listing the steps that wait for a signal, and sending one."""

from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

from ...client import every
from ...client.filters import WaitFilter
from ...operations.nouns import Operations
from ..options import JSON, Limit, OfRun, Reason, RunId, WorkflowName, json_value
from ..terminal import messages
from ..views.runs import print_run, suggest_after
from ..views.signals import WAITS


async def signal(
    client: Operations,
    run: RunId,
    name: Annotated[str, Argument(metavar="NAME", help="The `name` of its wait-for-signal node.")],
    data: Annotated[
        Any, Option("--data", parser=partial(json_value, "--data"), metavar=JSON, help="What it carries.")
    ] = None,
    choice: Annotated[str | None, Option("--choice", metavar="CHOICE", help="One of its choices.")] = None,
    bundle: Annotated[
        str | None, Option(metavar="B", help="In a loop, the bundle: 3, or in nested loops 0.3.")
    ] = None,
    reason: Reason = None,
) -> None:
    """Send a run a signal, and print the run once that is taken. One that comes before its step is kept."""
    taken = await client.signals.send(
        run, name, data, choice=choice, bundle=bundle, reason=reason, detach=True
    )
    messages.line("The signal is taken.")
    if not (taken["finishedAt"] or await client.system.served()):
        messages.line("No `mulligan serve` is running, so the run goes on only while a command follows it.")
    print_run(taken)
    suggest_after(taken)


async def signals(
    client: Operations,
    workflow: WorkflowName = None,
    run: OfRun = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Only for this signal.")] = None,
    limit: Limit = None,
) -> None:
    """List the steps that wait for a signal, the first to time out first."""
    only = WaitFilter(workflow=workflow, run=run, signal=name)
    await WAITS.stream(every(client.signals.list, only, limit=limit))
