"""The commands that look at revisions. They change nothing, and exit with 0 whatever they find."""

from typing import Annotated

from typer import Option

from ...operations.nouns import Operations
from ...operations.workflows.answers import HistoryEntry
from ..options import Limit
from ..tables import Listing, Row, print_one, status
from ..views.changes import print_diff
from ..views.fields import moment, short
from ..views.sources import print_source
from .workflows import Deployables, Name, checked_all


async def revisions(
    client: Operations,
    name: Name,
    limit: Limit = None,
    text: Annotated[
        int | None, Option(metavar="SEQ", help="Print the text that was deployed then, not the list.")
    ] = None,
) -> None:
    """List a workflow's deployments, newest first, with who made each and why.

    `show NAME@REVISION` prints one, and `deploy NAME@REVISION` goes back to it.
    """
    if text is not None:
        print_one(await client.workflows.text(name, text), print_source)
        return
    _HISTORY.print((await client.workflows.revisions(name))[:limit])


async def diff(
    client: Operations,
    files: Deployables,
    against: Annotated[
        str | None, Option(metavar="REVISION", help="Compare with this revision, not the deployed one.")
    ] = None,
) -> None:
    """Compare files with what is deployed, by setting, trigger, node and edge."""
    print_one(await client.workflows.diff(await checked_all(client, files), against=against), print_diff)


def _history_row(entry: HistoryEntry) -> Row:
    word = "current" if entry["current"] else "earlier" if entry["revision"] else "undeployed"
    who = entry["actor"] or "", entry["reason"] or ""
    return short(entry["revision"]) or "-", status(word), str(entry["seq"]), moment(entry["at"]), *who


_HISTORY = Listing(("revision", "status", "seq", "at", "by", "reason"), _history_row)
