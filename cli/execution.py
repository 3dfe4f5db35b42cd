"""The commands that set a run going or stop it. Each prints the run, and exits with its status."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..client import Client
from ..client.shapes import Run
from ..client.tasks import stop
from ..core.errors import RefusedError
from . import options, story, views
from .exits import Exit, exit_for_run
from .invocation import catching_ctrl_c, perform
from .options import AsJson, Detach, Force, Reason, RunId
from .terminal import messages, suggest

if TYPE_CHECKING:
    from ..nodes.compiler import Compiled

_RECENT_EVENTS = 20


def run(
    workflow: Annotated[str, Argument(metavar="FILE|NAME", help="A workflow file, or a deployed workflow.")],
    payload: Annotated[str | None, Option("--input", metavar="JSON|@FILE", help="The run's input.")] = None,
    var: Annotated[list[str] | None, Option(metavar="K=V", help="Set one of the workflow's vars.")] = None,
    reason: Reason = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Start a run, follow it and print it. Nothing is deployed. Ctrl-C cancels the run."""
    data = None if payload is None else options.json_value("--input", payload)
    variables = dict(map(_variable, var or ()))
    is_file = (
        "/" in workflow or workflow.lower().endswith((".yaml", ".yml", ".json")) or os.path.isfile(workflow)
    )

    async def work(client: Client) -> Exit:
        definition = await compiled(client, workflow) if is_file else workflow
        with catching_ctrl_c() as pressed:
            started = await client.runs.start(definition, data, variables, reason=reason, detach=True)
            return await _see_through(client, started, 0, pressed, detach, as_json)

    perform(work)


def resume(
    run: RunId,
    workflow: options.Definition = None,
    same_revision: options.SameRevision = False,
    from_node: options.FromNode = None,
    new_input: options.NewInput = None,
    item: options.NewItem = None,
    output: options.NewOutput = None,
    force: Force = False,
    reason: Reason = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Continue a run from its failure, follow it and print it. Finished steps are not executed again."""
    edit = options.edit_of(new_input, item, output)

    async def work(client: Client) -> Exit:
        definition = None if workflow is None else await compiled(client, workflow)
        changes = {"definition": definition, "same_revision": same_revision, "edit": edit, "force": force}
        return await resume_run(client, run, detach, as_json, from_node=from_node, reason=reason, **changes)

    perform(work)


async def resume_run(client: Client, run: str, detach: bool, as_json: bool, **changes: Any) -> Exit:
    after = await client.runs.last_seq(run)
    with catching_ctrl_c() as pressed:
        resumed = await client.runs.resume(run, **changes, detach=True)
        return await _see_through(client, resumed, after, pressed, detach, as_json)


def retry(
    run: RunId, force: Force = False, reason: Reason = None, detach: Detach = False, as_json: AsJson = False
) -> None:
    """Start a new run from this run's input and variables, follow it and print it."""

    async def work(client: Client) -> Exit:
        with catching_ctrl_c() as pressed:
            started = await client.runs.retry(run, force=force, reason=reason, detach=True)
            return await _see_through(client, started, 0, pressed, detach, as_json)

    perform(work)


def wait(run: RunId, as_json: AsJson = False) -> None:
    """Follow a run to its end and print it. Embedded, this continues a run whose process has died.

    Ctrl-C stops waiting, and does not cancel the run.
    """

    async def work(client: Client) -> Exit:
        found = await client.runs.show(run)
        if not found["finishedAt"]:
            after = max(await client.runs.last_seq(run) - _RECENT_EVENTS, 0)
            found = await _followed(client, found["id"], after)
        if found["incomplete"]:
            found = await client.runs.wait(found["id"])
        return _report(found, as_json)

    perform(work)


def cancel(
    run: RunId,
    rollback: Annotated[bool, Option("--rollback", help="Also run the undo of each finished step.")] = False,
    reason: Reason = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Stop a run and its children, and print it once it has ended."""

    async def work(client: Client) -> Exit:
        taken = await client.runs.cancel(run, rollback=rollback, reason=reason, detach=True)
        if detach:
            return await _see_through(client, taken, 0, asyncio.Event(), detach, as_json)
        if not taken["finishedAt"]:
            messages.line("The cancel is taken. Waiting for the run to end.")
        ended = await client.runs.wait(taken["id"])
        return _report(ended, as_json)

    perform(work)


async def compiled(client: Client, path: str) -> "Compiled":
    """A file's definition, with its doubtful settings pointed out."""
    definition = await client.compile(Path(path))
    messages.lines([(str(warning), "yellow")] for warning in definition.warnings)
    return definition


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise RefusedError(f"--var takes NAME=VALUE, not {text[:80]!r}.")
    return name.strip(), value


async def _see_through(
    client: Client, run: Run, after: int, pressed: asyncio.Event, detach: bool, as_json: bool
) -> Exit:
    """The run was started detached, so that this process executes none of it unless it follows it."""
    if detach and not pressed.is_set():
        if client.settings.embedded and not await (await client.store()).log.served():
            messages.line("No `mulligan serve` is running, so nothing executes until `serve` or `wait` does.")
        _report(run, as_json)
        return Exit.SUCCEEDED

    async def cancel_on_ctrl_c() -> None:
        await pressed.wait()
        messages.line(("Cancelling the run. Another Ctrl-C leaves at once.", "yellow"))
        await client.runs.cancel(run["id"], reason="Ctrl-C")

    # If the cancel is refused, the run has just ended, and the story says how.
    cancelling = asyncio.create_task(cancel_on_ctrl_c())
    try:
        return _report(await _followed(client, run["id"], after), as_json)
    finally:
        await stop(cancelling)


async def _followed(client: Client, run: str, after: int) -> Run:
    try:
        await story.follow(client, run, after)
    except BaseException:
        suggest("The run has not ended. Follow it", f"wait {run[: views.SHORT_ID]}")
        raise
    return await client.runs.show(run)


def _report(run: Run, as_json: bool) -> Exit:
    if not as_json and messages.is_terminal:
        messages.line()
    views.print_run(run, as_json)
    views.suggest_after(run)
    return exit_for_run(run["status"])
