"""The commands that look at runs, and at a revision's source. They exit with 0 whatever they find."""

import re
from functools import partial
from typing import Annotated

from typer import Argument, Option

from ...client import every
from ...client.filters import StepFilter
from ...core.spelling import words
from ...operations.nouns import Operations
from ..filters import OnlyRuns
from ..options import EventTypes, Limit, Node, RunId, Statuses
from ..tables import print_one
from ..terminal import messages, out
from ..views.events import TELLING_TYPES, history_lines, print_events
from ..views.runs import RUNS, STEPS, print_run, suggest_after
from ..views.signals import suggest_signals
from ..views.sources import print_source

_RUNS_ON_A_TERMINAL = 50


async def runs(client: Operations, only: OnlyRuns, limit: Limit = None) -> None:
    """List runs, children included, newest first.

    A status is queued, running, succeeded, warning, failed or cancelled.
    """
    screenful = _RUNS_ON_A_TERMINAL if out.is_terminal and not out.as_json and limit is None else None
    if await RUNS.stream(every(client.runs.list, only, limit=limit or screenful)) == screenful:
        messages.line((f"These are the newest {screenful}. --limit shows more.", "dim"))


async def show(
    client: Operations,
    run: Annotated[str, Argument(metavar="RUN|NAME@REVISION", help="A run, or a revision of a workflow.")],
) -> None:
    """Print a run as it is now, or the source of a revision as it was last deployed."""
    name, at, _ = run.partition("@")
    # A run may be written as ID@SEQ too.
    if at and (not re.fullmatch("[0-9a-f]+@[0-9]+", run) or name in await client.workflows.states()):
        print_one(await client.workflows.revision(run), print_source)
        return
    found = await client.runs.show(run)
    print_run(found)
    if not out.as_json:
        await suggest_signals(client, found)
        suggest_after(found)


async def steps(
    client: Operations, run: RunId, node: Node = None, statuses: Statuses = None, limit: Limit = None
) -> None:
    """List the steps of a run, in the order in which they arose."""
    only = StepFilter(node=node, statuses=words(statuses))
    await STEPS.stream(every(client.runs.steps, run, only, limit=limit, whole=out.as_json))


async def history(
    client: Operations,
    run: RunId,
    everything: Annotated[bool, Option("--all", help="Routine events too, as --json always has.")] = False,
    node: Node = None,
    kind: EventTypes = None,
    limit: Limit = None,
) -> None:
    """Tell what happened in a run: each failure, each wait, what the engine did next, and who stepped in."""
    everything = everything or out.as_json or bool(kind)
    types = words(kind) if everything else TELLING_TYPES
    events = every(client.runs.history, run, node=node, types=types, whole=out.as_json)
    await print_events(events, limit, partial(history_lines, routine_too=everything))
