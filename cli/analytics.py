"""The commands that give the log to other programs, and sum it up for people."""

from contextlib import aclosing
from typing import Annotated, cast

from typer import Option

from ..client import Client
from ..client.analytics import Format
from ..client.audit_shapes import FailureCause, NodeStatistics, WorkflowStatistics
from ..client.narration import counted, duration, narrate
from ..client.phrases import percentage
from ..core.errors import RefusedError
from . import options, story, views
from .invocation import perform
from .options import AsJson, Limit, Node, OfRun, Since, WorkflowName
from .tables import Row, Table
from .terminal import Part, messages, out, percentages, print_json

_WORKFLOW_HEADERS = (
    "workflow",
    "runs",
    "succeeded",
    "warning",
    "failed",
    "cancelled",
    "failure rate",
    "p50",
    "p95",
)
_NODE_HEADERS = (
    *("workflow", "node", "attempts", "failure rate", "timeouts"),
    *("retries", "helped", "backoff", "p50", "p95"),
)
_CAUSE_HEADERS = ("attempts", "runs", "workflow", "node", "kind", "code", "message")


def stats(
    workflow: WorkflowName = None,
    since: Since = None,
    until: Annotated[str | None, Option(metavar="WHEN", help="Up to a date, a time or an age.")] = None,
    causes: Annotated[int, Option(min=1, metavar="N", help="How many of the top causes.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Failure rates, retries that helped, time lost to backoff, timeouts and durations; the top causes.

    A retry helped if the very next attempt succeeded.
    """
    first, last = options.instant(since), options.instant(until)

    async def work(client: Client) -> None:
        found = await client.analytics.stats(workflow, since=first, until=last, causes=causes)
        if as_json:
            print_json(found)
            return
        tables = [
            (_WORKFLOW_HEADERS, list(map(_workflow_row, found["workflows"]))),
            (_NODE_HEADERS, list(map(_node_row, found["nodes"]))),
            (_CAUSE_HEADERS, list(map(_cause_row, found["causes"]))),
        ]
        for number, (headers, rows) in enumerate(table for table in tables if table[1]):
            out.write("\n" * bool(number))
            Table(*headers).print(rows)
        if not (found["workflows"] or found["nodes"]):
            messages.line("No runs.")

    perform(work)


def _rate(share: float) -> Part:
    return percentage(share), "red" if share else "dim"


def _seconds(*amounts: float | None) -> list[Part]:
    return ["" if amount is None else duration(amount) for amount in amounts]


def _numbers(*counts: int) -> list[Part]:
    return [(f"{count:,}", "" if count else "dim") for count in counts]


def _workflow_row(row: WorkflowStatistics) -> Row:
    counts = _numbers(row["runs"], row["succeeded"], row["warning"], row["failed"], row["cancelled"])
    return (
        row["workflow"],
        *counts,
        _rate(row["failureRate"]),
        *_seconds(row["p50Seconds"], row["p95Seconds"]),
    )


def _node_row(row: NodeStatistics) -> Row:
    return (
        row["workflow"],
        row["node"],
        *_numbers(row["attempts"]),
        _rate(row["failureRate"]),
        *_numbers(row["timeouts"], row["retries"], row["retriesHelped"]),
        *_seconds(row["backoffSeconds"] or None, row["p50Seconds"], row["p95Seconds"]),
    )


def _cause_row(row: FailureCause) -> Row:
    counts = _numbers(row["attempts"], row["runs"])
    return *counts, row["workflow"], row["node"], row["kind"], row["code"], row["answer"] or row["message"]


def export(
    folder: Annotated[str, Option("--out", metavar="DIR", help="The folder to bring up to date.")],
    format: Annotated[str, Option(metavar="parquet|jsonl", help="The kind of files.")] = "parquet",
    as_json: AsJson = False,
) -> None:
    """Write a row for each event, in a folder for each day. Run it again to add what is new.

    Every event is written once, also if an export was killed or two run at once.
    """
    if not folder:
        raise RefusedError("--out is empty. Name a folder.")

    async def work(client: Client) -> None:
        with percentages("Exporting") as advanced:
            added = await client.analytics.export(folder, cast(Format, format.lower()), progress=advanced)
        if as_json:
            print_json(added)
        elif added["events"]:
            files = counted(len(added["files"]), "file")
            out.line(f"Added {counted(added['events'], 'event')} to {added['out']}, in {files}.")
        else:
            out.line(f"{added['out']} is up to date.")

    perform(work)


def tail(
    workflow: WorkflowName = None,
    run: OfRun = None,
    node: Node = None,
    kind: options.EventTypes = None,
    from_start: Annotated[bool, Option("--from-start", help="Begin with the log's first event.")] = False,
    no_follow: Annotated[bool, Option("--no-follow", help="Print what the log holds, and end.")] = False,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Print events as they happen, until Ctrl-C. They are in order within a workflow."""

    async def work(client: Client) -> None:
        found = client.analytics.tail(
            workflow=workflow,
            run=run,
            node=node,
            types=options.words(kind),
            from_start=from_start or no_follow,
            follow=not no_follow,
        )
        printed = 0
        async with aclosing(found) as events:
            async for event in events:
                if as_json:
                    print_json(event)
                else:
                    place = f"{views.moment(event['at'])}  {event['workflow']} {views.short(event['run'])}"
                    out.line((place.rstrip(), "dim"), "  ", story.told(narrate(event)))
                if (printed := printed + 1) == limit:
                    return

    perform(work)
