"""`mulligan missed`: firings that started no run."""

from dataclasses import replace
from typing import Annotated, get_args

from typer import Argument, Option, Typer

from ..client import Client, every
from ..client.filters import MissedFilter
from ..client.narration import counted
from ..client.shapes import MissedReport
from ..core.events import MissedReason
from . import options, views
from .exits import Exit, exit_for_run
from .invocation import perform
from .options import All, AsJson, Detach, DryRun, Limit, Reason, Since, WorkflowName
from .tables import Table, print_list
from .terminal import messages, print_json, progress

group = Typer(help="Firings of a trigger that started no run. Each can be started later, or discarded.")

_BECAUSE = "Only those missed for this reason: downtime, overlap or inactive."
_NONE = "No missed runs match."

Ids = Annotated[
    list[str] | None, Argument(metavar="ID", help="Missed runs' ids, or unique prefixes of them.")
]
Trigger = Annotated[str | None, Option("--trigger", metavar="ID", help="Only of this trigger.")]
Because = Annotated[str | None, Option(metavar="REASON", help=_BECAUSE)]


@group.command("list")
def list_missed(
    workflow: WorkflowName = None,
    trigger: Trigger = None,
    because: Annotated[str | None, Option("--because", "--reason", metavar="REASON", help=_BECAUSE)] = None,
    since: Since = None,
    statuses: Annotated[
        list[str] | None, Option("--status", metavar="STATUS", help="missed, started, discarded or all.")
    ] = None,
    limit: Limit = None,
    everything: Annotated[bool, Option("--all", hidden=True)] = False,
    as_json: AsJson = False,
) -> None:
    """List those that wait for a decision, earliest first."""
    only = MissedFilter(workflow=workflow, trigger=trigger, reason=because, since=options.instant(since))
    if statuses:
        only = replace(only, statuses=() if statuses == ["all"] else options.words(statuses))

    async def work(client: Client) -> None:
        found = every(client.missed.list, only, limit=limit)
        await print_list(found, as_json, views.MISSED_HEADERS, views.missed_row, _NONE)

    perform(work)


@group.command()
def start(
    ids: Ids = None,
    everything: All = False,
    workflow: WorkflowName = None,
    trigger: Trigger = None,
    because: Because = None,
    since: Since = None,
    limit: Limit = None,
    reason: Reason = None,
    dry_run: DryRun = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Start missed runs, and wait for them.

    Each has its original time and payload. The exit status is that of the run that ends worst, or 3 if
    one had to be left alone.
    """
    which = _selection(ids, everything, workflow, trigger, because, since, reason)

    async def work(client: Client) -> Exit | None:
        with progress() as line:
            report = await client.missed.start(
                which, limit=limit, reason=reason, dry_run=dry_run, detach=detach, progress=line.count
            )
        _print_report(report, "started", as_json)
        statuses = set() if detach else {run["status"] for run in report["runs"]}
        if report["skipped"] and not dry_run:
            statuses.add("warning")
        return next(
            (exit_for_run(each) for each in ("failed", "cancelled", "warning") if each in statuses), None
        )

    perform(work)


@group.command()
def discard(
    ids: Ids = None,
    everything: All = False,
    workflow: WorkflowName = None,
    trigger: Trigger = None,
    because: Because = None,
    since: Since = None,
    limit: Limit = None,
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Give missed runs up.

    The exit status is 3 if one had to be left alone.
    """
    which = _selection(ids, everything, workflow, trigger, because, since, reason)

    async def work(client: Client) -> Exit | None:
        report = await client.missed.discard(which, limit=limit, reason=reason, dry_run=dry_run)
        _print_report(report, "discarded", as_json)
        return Exit.WARNING if report["skipped"] and not dry_run else None

    perform(work)


def _selection(
    ids: list[str] | None,
    everything: bool,
    workflow: str | None,
    trigger: str | None,
    because: str | None,
    since: str | None,
    reason: str | None,
) -> list[str] | MissedFilter:
    options.check_selection(ids, everything, workflow, trigger, because, since)
    # Whoever writes `--all --reason overlap`, as for `list`, does not mean those missed for other reasons.
    because = because or (reason if reason in get_args(MissedReason) else None)
    return ids or MissedFilter(
        workflow=workflow, trigger=trigger, reason=because, since=options.instant(since)
    )


def _print_report(report: MissedReport, verb: str, as_json: bool) -> None:
    if as_json:
        print_json(report)
    elif report["runs"]:
        Table(*views.RUN_HEADERS).print(map(views.run_row, report["runs"]))
    elif report["missed"]:
        Table(*views.MISSED_HEADERS).print(map(views.missed_row, report["missed"]))
    messages.lines([(each["skipped"], "yellow")] for each in report["missed"] if each["skipped"])
    firings = counted(report["firings"], "firing")
    messages.line(
        f"{firings} {'would be ' if report['dryRun'] else ''}{verb}." if report["missed"] else _NONE
    )
