"""The commands that look at runs. They change nothing, and exit with 0 whatever they find."""

from contextlib import aclosing
from typing import Annotated

from typer import Option

from ..client import Client, every
from ..client.filters import RunFilter, StepFilter
from ..client.narration import narrate
from ..client.shapes import Event
from . import options, story, views
from .invocation import perform
from .options import AsJson, Label, Limit, Node, RunId, Since, Statuses, WorkflowName
from .tables import print_list
from .terminal import Part, json_text, messages, out, print_json

_RUNS_ON_A_TERMINAL = 50
_NOTE_CHARACTERS_ON_A_TERMINAL = 600


def runs(
    workflow: WorkflowName = None,
    status: Statuses = None,
    since: Since = None,
    label: Label = None,
    handled_errors: options.HandledErrors = False,
    incomplete: options.Incomplete = False,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List runs, children included, newest first.

    A status is queued, running, succeeded, warning, failed or cancelled.
    """
    only = RunFilter(
        workflow=workflow,
        statuses=options.words(status),
        since=options.instant(since),
        label=label,
        handled_errors=handled_errors,
        incomplete=incomplete,
    )
    screenful = _RUNS_ON_A_TERMINAL if out.is_terminal and not as_json and limit is None else None

    async def work(client: Client) -> None:
        found = every(client.runs.list, only, limit=limit or screenful)
        if await print_list(found, as_json, views.RUN_HEADERS, views.run_row, "No runs.") == screenful:
            messages.line((f"These are the newest {screenful}. --limit shows more.", "dim"))

    perform(work)


def show(run: RunId, as_json: AsJson = False) -> None:
    """Print a run as it is now."""

    async def work(client: Client) -> None:
        found = await client.runs.show(run)
        views.print_run(found, as_json)
        if not as_json:
            views.suggest_after(found)

    perform(work)


def steps(
    run: RunId, node: Node = None, status: Statuses = None, limit: Limit = None, as_json: AsJson = False
) -> None:
    """List the steps of a run, in the order in which they arose."""
    only = StepFilter(node=node, statuses=options.words(status))

    async def work(client: Client) -> None:
        found = every(client.runs.steps, run, only, limit=limit, whole=as_json)
        await print_list(found, as_json, views.STEP_HEADERS, views.step_row, "No steps.")

    perform(work)


def history(
    run: RunId,
    everything: Annotated[bool, Option("--all", help="Routine events too, as --json always has.")] = False,
    node: Node = None,
    kind: options.EventTypes = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Tell what happened in a run: each failure, each wait, what the engine did next, and who stepped in."""
    everything = everything or as_json or bool(kind)
    types = options.words(kind) if everything else story.TELLING_TYPES

    async def work(client: Client) -> None:
        printed = 0
        async with aclosing(every(client.runs.history, run, node=node, types=types, whole=as_json)) as events:
            async for event in events:
                if as_json:
                    print_json(event)
                elif everything or not narrate(event).routine:
                    out.lines(_lines(event))
                else:
                    continue
                if (printed := printed + 1) == limit:
                    return

    perform(work)


def _lines(event: Event) -> list[list[Part]]:
    stamp, sentence = f"{views.moment(event['at'])} {event['seq']:>4}  ", narrate(event)
    notes = []
    if event["type"] == "AttemptFailed":
        error = event["error"]
        # A sentence quotes only the start of a long message.
        if " ".join(error["message"].split()) not in sentence.text:
            notes.append(error["message"])
        # What the far side answered is often the real reason.
        if answer := error["details"].get("body"):
            notes.append(f"answer: {answer if isinstance(answer, str) else json_text(answer)}")
    room = _NOTE_CHARACTERS_ON_A_TERMINAL if out.is_terminal else None
    indented: list[list[Part]] = [[" " * len(stamp), (note[:room], "dim")] for note in notes]
    return [[(stamp, "dim"), story.told(sentence)], *indented]
