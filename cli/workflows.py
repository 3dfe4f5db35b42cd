"""The commands for deployed workflows."""

from typing import Annotated

from typer import Argument

from ..client import Client
from ..client.shapes import Workflow
from ..core.errors import RefusedError
from . import views
from .execution import compiled
from .invocation import perform
from .options import AsJson, Reason
from .tables import print_all
from .terminal import messages, suggest

Name = Annotated[str, Argument(metavar="NAME", help="A deployed workflow.")]


def deploy(
    files: Annotated[list[str], Argument(metavar="FILE", help="Workflow files.")],
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Make each file its workflow's revision, for triggers, new runs and resumes.

    If any file has an error, or the server lacks a webhook's secret, none is deployed. Runs in flight keep
    their revision.
    """

    async def work(client: Client) -> None:
        definitions, faults = [], []
        for file in files:
            try:
                definitions.append(await compiled(client, file))
            except RefusedError as error:
                faults.append(str(error))
        if faults:
            raise RefusedError("\n".join(dict.fromkeys(faults)), "bad-definition")
        deployed = await client.workflows.deploy(definitions, reason=reason)
        _print(deployed, as_json)
        for each in deployed:
            if not each["active"]:
                suggest(f"{each['name']} stays inactive. Switch it on", f"activate {each['name']}")
        if any(each["triggers"] for each in deployed) and not await (await client.store()).log.served():
            messages.line("Triggers fire only while `mulligan serve` runs.")

    perform(work)


def workflows(as_json: AsJson = False) -> None:
    """List the deployed workflows, with their triggers and their count of errors in a row."""

    async def work(client: Client) -> None:
        _print(await client.workflows.list(), as_json)

    perform(work)


def activate(name: Name, reason: Reason = None, as_json: AsJson = False) -> None:
    """Let a workflow's triggers start runs again. What it has missed stays in `mulligan missed`."""

    async def work(client: Client) -> None:
        _print([await client.workflows.activate(name, reason=reason)], as_json)

    perform(work)


def deactivate(name: Name, reason: Reason = None, as_json: AsJson = False) -> None:
    """Record a workflow's firings as missed runs from now on. Runs in flight go on."""

    async def work(client: Client) -> None:
        _print([await client.workflows.deactivate(name, reason=reason)], as_json)

    perform(work)


def _print(found: list[Workflow], as_json: bool) -> None:
    print_all(found, as_json, views.WORKFLOW_HEADERS, views.workflow_row, "No workflow is deployed.")
    for each in found:
        for secret in each.get("uncheckedSecrets", ()):
            messages.line(
                f"Not checked: no server that takes webhooks could be asked if it has the secret {secret}. "
                f"Where it is not set, the webhook of {each['name']} answers 503."
            )
