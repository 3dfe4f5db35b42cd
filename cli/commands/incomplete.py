"""`mulligan incomplete`: the queue of parked steps."""

from collections import Counter
from typing import Annotated

from typer import Argument, Option

from ...client import every
from ...client.filters import IncompleteFilter
from ...core.errors import RefusedError
from ...operations.incomplete import IncompleteExecutions
from ...operations.incomplete.orders import Selection
from ...operations.incomplete.outcomes import RecordResult, RecordsReport, why_skipped
from ...operations.incomplete.records import (
    Cause,
    Incomplete,
    IncompleteDetail,
    Resumption,
    waits_for_its_run,
)
from ...operations.nouns import Operations
from ...operations.runs.steps import Attempt, Question
from ...operations.wording.narration import EDIT_TITLES, counted, duration
from ...operations.wording.phrases import with_answer
from ..exits import Exit
from ..filters import OnlyRecords, check_selection, with_statuses
from ..options import All, IgnoredAll, Limit, Request, request_of
from ..signatures import Group, subcommands
from ..tables import Listing, Row, Table, print_fields, print_one, status, value_lines
from ..terminal import FLAGS, Part, messages, out, print_json, progress, suggest
from ..views.fields import SHORT_ID, bundle, by, failure_lines, moment, node_and_phase, short
from . import execution

_RECORD_HEADERS = ("record", "run", "workflow", "node", "bundle", "status", "attempts", "label", "error")
_CAUSE_HEADERS = ("cause", "count", "runs", "workflow", "node", "kind", "code", "message")
_RESULT_HEADERS = ("record", "run", "node", "bundle", "status", "note")
_RESULTS_ON_A_TERMINAL = 30
_STATUSES = "unresolved, scheduled, running, resolved, discarded or all."
_NONE = "No incomplete executions match."

Ids = Annotated[list[str] | None, Argument(metavar="ID", help="Records' ids, or unique prefixes of them.")]


def _selection(
    *, ids: Ids = None, everything: All = False, only: OnlyRecords, limit: Limit = None
) -> Selection:
    check_selection(ids, everything, filtered=only != IncompleteFilter() or limit is not None)
    return ids or only


Which = Annotated[Selection, Group(_selection)]


async def list_records(
    client: Operations,
    only: OnlyRecords,
    statuses: Annotated[list[str] | None, Option("--status", metavar="STATUS", help=_STATUSES)] = None,
    grouped: Annotated[bool, Option("--group", help="One line for each cause, the commonest first.")] = False,
    limit: Limit = None,
    everything: IgnoredAll = False,
) -> None:
    """List the open records, oldest first."""
    only = with_statuses(only, statuses)
    if grouped:
        _CAUSES.print((await client.incomplete.groups(only))[:limit])
    else:
        await _RECORDS.stream(every(client.incomplete.list, only, limit=limit))


async def show(
    client: Operations,
    record: Annotated[str, Argument(metavar="ID", help="A record's id, or a unique prefix of it.")],
) -> None:
    """Print a record, with its input, config and attempts."""
    print_one(await client.incomplete.show(record), _print_record)


async def resume(
    client: Operations,
    *,
    which: Which,
    correction: execution.Correction,
    # The filter's own option less `--workflow`, which here names a file.
    workflow: Annotated[
        str | None, Option("--workflow-name", metavar="NAME", help="Only of this workflow.")
    ] = None,
    order: Annotated[Request, request_of(IncompleteExecutions.resume)],
) -> Exit | None:
    """Run parked steps again, each for its own bundle.

    The exit status is 3 if a record is left alone or stays open or a later step parks.
    It is 1 if what follows a step then fails its run.
    """
    if correction["from_node"] is not None:
        run = await _run_to_restart(client, which, order["dry_run"])
        return await execution.resume(client, run, correction, order["detach"])
    order |= correction
    if order["definition"] is not None:
        order["definition"] = await execution.checked(client, order["definition"])
    del order["from_node"]
    with progress() as line:
        report = await client.incomplete.resume(which, **order, progress=line.count)
    _print_report(report, "resumed")
    if report["dryRun"]:
        return None
    if order["detach"]:
        return Exit.WARNING if report["skipped"] else None
    records = report["records"]
    failed = dict.fromkeys(each["run"] for each in records if each["runFailed"])
    for run in failed:
        suggest("A later step has failed its run", f"history {run[:SHORT_ID]}")
    still_open = (each["id"] for each in records if each["status"] not in ("resolved", "discarded"))
    if record := next(still_open, None):
        suggest("Why one is still open", f"incomplete show {record[:SHORT_ID]}")
    if parked := next(filter(None, (each["parkedNext"] for each in records)), None):
        suggest("Why a later step has parked", f"incomplete show {parked[:SHORT_ID]}")
    return Exit.WARNING if record or parked or report["skipped"] else Exit.FAILED if failed else None


async def discard(
    client: Operations,
    *,
    which: Which,
    commit: Annotated[bool, Option("--commit", help="Keep and confirm the steps that led to it.")] = False,
    rollback: Annotated[bool, Option("--rollback", help="Undo the steps of its own bundle.")] = False,
    order: Annotated[Request, request_of(IncompleteExecutions.discard)],
) -> Exit | None:
    """Give parked steps up. Each counts as a handled error.

    The exit status is 3 if a record had to be left alone.
    """
    if commit and rollback:
        raise RefusedError("Give --commit or --rollback, not both.")
    order["choice"] = "commit" if commit else "rollback" if rollback else None
    with progress() as line:
        report = await client.incomplete.discard(which, **order, progress=line.count)
    _print_report(report, "discarded")
    return Exit.WARNING if report["skipped"] and not report["dryRun"] else None


async def _run_to_restart(client: Operations, ids: Selection, dry_run: bool) -> str:
    """`--from` restarts a node in every bundle, which would be more than a record in a loop stands for."""
    if isinstance(ids, IncompleteFilter) or len(ids) > 1 or dry_run:
        raise RefusedError("--from takes one record, and no --dry-run.")
    record = await client.incomplete.show(ids[0])
    if record["status"] in ("resolved", "discarded"):
        raise RefusedError(f"Incomplete execution {record['id']} is {record['status']}.", "closed")
    if record["bundle"]:
        raise RefusedError(
            "--from runs a node again in every bundle, not only in this record's. "
            f"If that is meant, use `mulligan resume {record['run'][:SHORT_ID]} --from NODE`."
        )
    return record["run"] + "".join(ids[0].partition("@")[1:])


group = subcommands(
    "Steps that failed and were parked, while the rest of their run went on.",
    list=list_records,
    show=show,
    resume=resume,
    discard=discard,
)


def _record_row(record: Incomplete) -> Row:
    return (
        short(record["id"]),
        short(record["run"]),
        record["workflow"],
        node_and_phase(record),
        bundle(record["bundle"]),
        status(record["status"]),
        str(record["attempts"]),
        ", ".join(record["labels"]),
        with_answer(record["error"]),
    )


def _cause_row(cause: Cause) -> Row:
    counts = (f"{cause['count']:,}", f"{cause['runs']:,}")
    place = (cause["workflow"], cause["node"], cause["kind"], cause["code"])
    return (cause["cause"], *counts, *place, cause["answer"] or cause["message"])


_RECORDS = Listing(_RECORD_HEADERS, _record_row, _NONE)
_CAUSES = Listing(_CAUSE_HEADERS, _cause_row, _NONE)


def _print_record(record: IncompleteDetail) -> None:
    print_fields(
        [
            ("Record", record["id"]),
            ("Run", f"{record['run']} ({record['workflow']}, {record['runStatus']})"),
            ("Node", node_and_phase(record)),
            ("Bundle", bundle(record["bundle"])),
            ("Label", ", ".join(record["labels"])),
            ("Status", status(record["status"])),
            ("Closed", _closure_line(record)),
            ("Next attempt", moment(record["nextAttemptAt"])),
            ("Far side", _waiting_line(record)),
            ("Error", failure_lines(record["error"])),
            ("Input", value_lines(record["input"])),
            ("Item", value_lines(record["item"]) if record["bundle"] else None),
            ("Config", None if record["config"] is None else value_lines(record["config"])),
            ("Attempts", [line for attempt in record["history"] for line in _attempt_lines(attempt)]),
            ("Resumes", [line for resume in record["resumes"] for line in _resume_lines(resume)]),
        ]
    )
    _suggest_next(record)


def _waiting_line(record: Incomplete) -> str | None:
    if not record["waitsFor"] or waits_for_its_run(record):
        return None
    return f"{record['waitsFor']}. If that was an outage, its end resumes this by itself"


def _closure_line(record: Incomplete) -> str | None:
    if (closure := record["closure"]) is None:
        return None
    choice = f" ({closure['choice']})" if closure["choice"] else ""
    return moment(record["closedAt"]) + choice + by(closure["actor"], closure["reason"])


def _resume_lines(resume: Resumption) -> list[Part]:
    forced = " (forced)" if resume["forced"] else ""
    lines: list[Part] = [moment(resume["at"]) + forced + by(resume["actor"], resume["reason"])]
    for name, data in resume["edit"].items():
        lines += [(f"{EDIT_TITLES[name]}:", "yellow"), *value_lines(data)]
    return lines


def _attempt_lines(attempt: Attempt) -> list[Part]:
    error = attempt["error"]
    ending = with_answer(error) if error else "succeeded" if attempt["ending"] else "under way"
    number, notes = str(attempt["attempt"]), ["probe"] if attempt["probe"] else []
    if attempt["excuse"]:
        notes.append("not counted")
    if attempt["delaySeconds"] is not None and attempt["excuse"] != "outage":
        notes.append(f"backoff {duration(attempt['delaySeconds'])}")
    remark = f" ({', '.join(notes)})" if notes else ""
    asked = (f"{' ' * len(number)}  {_question_line(question)}" for question in attempt["questions"])
    return [f"{number}  {moment(attempt['startedAt'])}  {ending}{remark}", *asked]


def _question_line(question: Question) -> str:
    answer = {True: "yes", False: "no", None: "no answer yet"}[question["found"]]
    if question["error"]:
        answer = with_answer(question["error"])
    return f"{moment(question['askedAt'])}  asked whether it took effect: {answer}"


def _suggest_next(record: Incomplete) -> None:
    name = record["id"][:SHORT_ID]
    if record["status"] not in ("unresolved", "scheduled"):
        return
    if waits_for_its_run(record):
        suggest("It waits for its run. Continue that", f"resume {record['run'][:SHORT_ID]}")
        return
    if record["needsForce"]:
        suggest("It may have taken effect. If it did", f"incomplete resume {name} --output JSON")
        suggest("If it did not", f"incomplete resume {name} --force")
        if record["phase"] == "main":
            suggest("If its node has a `reconcile`, let that ask", f"incomplete resume {name}")
    else:
        editable = "item" if record["bundle"] else "input"
        suggest("Try it again", f"incomplete resume {name} [--{editable} JSON]")
    suggest("Give it up", f"incomplete discard {name}")


def _print_report(report: RecordsReport, verb: str) -> None:
    records = report["records"]
    for each in records:
        each["skipped"] = why_skipped(each, FLAGS)
    if out.as_json:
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


def _outcome(result: RecordResult) -> str:
    if result["parkedNext"]:
        return "parked at a later step"
    return "resolved in a run that then failed" if result["runFailed"] else result["status"]


def _result_row(result: RecordResult) -> Row:
    place = short(result["id"]), short(result["run"]), result["node"], bundle(result["bundle"])
    later = "a later step has failed the run" if result["runFailed"] else ""
    if record := result["parkedNext"]:
        later = f"a later step has parked as {record[:SHORT_ID]}"
    return (*place, status(result["status"]), result["skipped"] or later)
