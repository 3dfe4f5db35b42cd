"""`mulligan incomplete`: the queue of parked steps."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

from ..client import Client, every
from ..client.filters import IncompleteFilter
from ..client.narration import counted
from ..client.shapes import RecordResult, RecordsReport
from ..core.errors import RefusedError
from . import options, views
from .execution import compiled, resume_run
from .exits import Exit
from .invocation import perform
from .options import (
    All,
    AsJson,
    Detach,
    DryRun,
    Force,
    Label,
    Limit,
    Node,
    OfRun,
    Reason,
    Since,
    WorkflowName,
)
from .tables import Row, Table, print_all, print_list, status
from .terminal import messages, out, print_json, progress, suggest

group = Typer(help="Steps that failed and were parked, while the rest of their run went on.")

Ids = Annotated[list[str] | None, Argument(metavar="ID", help="Records' ids, or unique prefixes of them.")]
Kind = Annotated[
    str | None, Option("--kind", metavar="KIND", help="Only this kind of failure, such as auth.")
]
Code = Annotated[str | None, Option("--code", metavar="CODE", help="Only failures with this code.")]
Cause = Annotated[str | None, Option(metavar="ID", help="Only this cause, as `list --group` names it.")]
Effect = Annotated[str | None, Option(metavar="none|unknown", help="Only failures with this effect.")]

_RESULT_HEADERS = ("record", "run", "node", "bundle", "status", "note")
_RESULTS_ON_A_TERMINAL = 30
_NONE = "No incomplete executions match."


def _filter(since: str | None, **fields: str | None) -> IncompleteFilter:
    return IncompleteFilter(since=options.instant(since), **fields)  # type: ignore[arg-type]


def _selection(
    ids: list[str] | None, everything: bool, limit: int | None, **fields: str | None
) -> list[str] | IncompleteFilter:
    options.check_selection(ids, everything, limit, *fields.values())
    return ids or _filter(**fields)


@group.command("list")
def list_records(
    workflow: WorkflowName = None,
    run: OfRun = None,
    node: Node = None,
    kind: Kind = None,
    code: Code = None,
    cause: Cause = None,
    effect: Effect = None,
    since: Since = None,
    label: Label = None,
    statuses: Annotated[
        list[str] | None,
        Option(
            "--status", metavar="STATUS", help="unresolved, scheduled, running, resolved, discarded or all."
        ),
    ] = None,
    by_cause: Annotated[
        bool, Option("--group", help="One line for each cause, the commonest first.")
    ] = False,
    limit: Limit = None,
    everything: Annotated[bool, Option("--all", hidden=True)] = False,
    as_json: AsJson = False,
) -> None:
    """List the open records, oldest first."""
    only = _filter(
        since,
        workflow=workflow,
        run=run,
        node=node,
        kind=kind,
        code=code,
        cause=cause,
        effect=effect,
        label=label,
    )
    if statuses:
        only = replace(only, statuses=() if statuses == ["all"] else options.words(statuses))

    async def work(client: Client) -> None:
        if by_cause:
            causes = (await client.incomplete.groups(only))[:limit]
            print_all(causes, as_json, views.CAUSE_HEADERS, views.cause_row, _NONE)
        else:
            found = every(client.incomplete.list, only, limit=limit)
            await print_list(found, as_json, views.RECORD_HEADERS, views.record_row, _NONE)

    perform(work)


@group.command()
def show(
    record: Annotated[str, Argument(metavar="ID", help="A record's id, or a unique prefix of it.")],
    as_json: AsJson = False,
) -> None:
    """Print a record, with its input, config and attempts."""

    async def work(client: Client) -> None:
        found = await client.incomplete.show(record)
        if as_json:
            print_json(found)
        else:
            views.print_record(found)
            views.suggest_for_record(found)

    perform(work)


@group.command()
def resume(
    ids: Ids = None,
    everything: All = False,
    workflow_name: Annotated[str | None, Option(metavar="NAME", help="Only of this workflow.")] = None,
    run: OfRun = None,
    node: Node = None,
    kind: Kind = None,
    code: Code = None,
    cause: Cause = None,
    effect: Effect = None,
    since: Since = None,
    label: Label = None,
    limit: Limit = None,
    workflow: options.Definition = None,
    same_revision: options.SameRevision = False,
    from_node: options.FromNode = None,
    new_input: options.NewInput = None,
    item: options.NewItem = None,
    output: options.NewOutput = None,
    force: Force = False,
    reason: Reason = None,
    dry_run: DryRun = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Run parked steps again, each for its own bundle.

    The exit status is 3 if a record is left alone or stays open or a later step parks.
    It is 1 if what follows a step then fails its run.
    """
    filters = {
        "run": run,
        "node": node,
        "kind": kind,
        "code": code,
        "cause": cause,
        "effect": effect,
        "label": label,
    }
    which = _selection(ids, everything, limit, workflow=workflow_name, since=since, **filters)
    edit = options.edit_of(new_input, item, output)

    async def work(client: Client) -> Exit | None:
        changes: dict[str, Any] = {
            "definition": None if workflow is None else await compiled(client, workflow),
            "same_revision": same_revision,
            "edit": edit,
            "force": force,
            "reason": reason,
        }
        if from_node is not None:
            whole_run = await _run_to_restart(client, ids, dry_run)
            return await resume_run(client, whole_run, detach, as_json, from_node=from_node, **changes)
        with progress() as line:
            report = await client.incomplete.resume(
                which, limit=limit, dry_run=dry_run, detach=detach, progress=line.count, **changes
            )
        _print_report(report, "resumed", as_json)
        if dry_run:
            return None
        if detach:
            return Exit.WARNING if report["skipped"] else None
        records = report["records"]
        failed = dict.fromkeys(each["run"] for each in records if each["runFailed"])
        for run in failed:
            suggest("A later step has failed its run", f"history {run[: views.SHORT_ID]}")
        still_open = (each["id"] for each in records if each["status"] not in ("resolved", "discarded"))
        if record := next(still_open, None):
            suggest("Why one is still open", f"incomplete show {record[: views.SHORT_ID]}")
        if parked := next(filter(None, (each["parkedNext"] for each in records)), None):
            suggest("Why a later step has parked", f"incomplete show {parked[: views.SHORT_ID]}")
        return Exit.WARNING if record or parked or report["skipped"] else Exit.FAILED if failed else None

    perform(work)


@group.command()
def discard(
    ids: Ids = None,
    everything: All = False,
    workflow: WorkflowName = None,
    run: OfRun = None,
    node: Node = None,
    kind: Kind = None,
    code: Code = None,
    cause: Cause = None,
    effect: Effect = None,
    since: Since = None,
    label: Label = None,
    limit: Limit = None,
    commit: Annotated[bool, Option("--commit", help="Keep and confirm the steps that led to it.")] = False,
    rollback: Annotated[bool, Option("--rollback", help="Undo the steps of its own bundle.")] = False,
    reason: Reason = None,
    dry_run: DryRun = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Give parked steps up. Each counts as a handled error.

    The exit status is 3 if a record had to be left alone.
    """
    filters = {
        "run": run,
        "node": node,
        "kind": kind,
        "code": code,
        "cause": cause,
        "effect": effect,
        "label": label,
    }
    which = _selection(ids, everything, limit, workflow=workflow, since=since, **filters)
    if commit and rollback:
        raise RefusedError("Give --commit or --rollback, not both.")
    choice: Literal["commit", "rollback"] | None = "commit" if commit else "rollback" if rollback else None

    async def work(client: Client) -> Exit | None:
        with progress() as line:
            report = await client.incomplete.discard(
                which,
                limit=limit,
                choice=choice,
                reason=reason,
                dry_run=dry_run,
                detach=detach,
                progress=line.count,
            )
        _print_report(report, "discarded", as_json)
        return Exit.WARNING if report["skipped"] and not dry_run else None

    perform(work)


async def _run_to_restart(client: Client, ids: list[str] | None, dry_run: bool) -> str:
    """`--from` restarts a node in every bundle, which would be more than a record in a loop stands for."""
    if not ids or len(ids) > 1 or dry_run:
        raise RefusedError("--from takes one record, and no --dry-run.")
    record = await client.incomplete.show(ids[0])
    if record["status"] in ("resolved", "discarded"):
        raise RefusedError(f"Incomplete execution {record['id']} is {record['status']}.", "closed")
    if record["bundle"]:
        raise RefusedError(
            "--from runs a node again in every bundle, not only in this record's. "
            f"If that is meant, use `mulligan resume {record['run'][: views.SHORT_ID]} --from NODE`."
        )
    return record["run"] + "".join(ids[0].partition("@")[1:])


def _print_report(report: RecordsReport, verb: str, as_json: bool) -> None:
    records = report["records"]
    if as_json:
        print_json(report)
    elif records:
        if out.is_terminal and len(records) > _RESULTS_ON_A_TERMINAL:
            # The rest are in the counts.
            by_need = sorted(records, key=lambda each: (not each["skipped"], each["status"] == "resolved"))
            records = by_need[: max(_RESULTS_ON_A_TERMINAL, report["skipped"])]
        columns = None if report["skipped"] or report["stoppedLater"] else -1
        Table(*_RESULT_HEADERS[:columns]).print((_result_row(each)[:columns] for each in records), fit=False)
    if not records:
        messages.line(_NONE)
        return
    summary = f"{counted(report['accepted'], 'record')} {'would be ' if report['dryRun'] else ''}{verb}"
    if report["skipped"]:
        summary += f", {report['skipped']:,} left alone"
    if verb == "resumed" and not report["dryRun"]:
        counts = Counter(map(_outcome, report["records"]))
        summary += "; now " + ", ".join(f"{count:,} {word}" for word, count in counts.items())
    messages.line(f"{summary}.")


def _later(result: RecordResult) -> str:
    if record := result["parkedNext"]:
        return f"a later step has parked as {record[: views.SHORT_ID]}"
    return "a later step has failed the run" if result["runFailed"] else ""


def _outcome(result: RecordResult) -> str:
    if result["parkedNext"]:
        return "parked at a later step"
    return "resolved in a run that then failed" if result["runFailed"] else result["status"]


def _result_row(result: RecordResult) -> Row:
    place = (
        views.short(result["id"]),
        views.short(result["run"]),
        result["node"],
        views.bundle(result["bundle"]),
    )
    return (*place, status(result["status"]), result["skipped"] or _later(result))
