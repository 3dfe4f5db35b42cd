"""The addresses that open the editor on a failure."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...client.filters import IncompleteFilter
from ...operations.answers.failures import Failure, split_cause
from ...operations.incomplete.records import Cause, Incomplete
from ...operations.nouns import Operations
from ...operations.runs.lists import Run
from .formats import address


def fix_of_record(record: Incomplete) -> str:
    node = _node_at_fault(record["error"]) or record["node"]
    return _editor(record["workflow"], node=node, run=record["run"], record=record["id"])


async def fix_of_run(client: Operations, run: Run) -> str | None:
    """None unless it has failed or has parked records."""
    if run["status"] != "failed" and not run["incomplete"]:
        return None
    failure = run["reason"] if run["status"] == "failed" else None
    if failure is None:
        records = await client.incomplete.list(IncompleteFilter(run=run["id"]), limit=1, brief=True)
        failure = next((each["error"] for each in records["items"]), None)
    return _editor(run["workflow"], node=_node_at_fault(failure), run=run["id"])


async def fixes_of_causes(
    client: Operations, causes: Sequence[Cause], run: str | None = None
) -> dict[str, str]:
    """By cause. Each names the run of one of its records."""
    found = {}
    for cause in causes:
        only = IncompleteFilter(cause=cause["cause"], run=run)
        for record in (await client.incomplete.list(only, limit=1, brief=True))["items"]:
            node = _node_at_fault(record["error"]) or record["node"]
            found[cause["cause"]] = _editor(
                cause["workflow"], node=node, run=record["run"], cause=cause["cause"]
            )
    return found


async def fixes_of_groups(client: Operations, groups: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """By cause, for groups of failed runs. Each names its newest run."""
    failures = await client.runs.failures([group["newest"] for group in groups])
    return {
        group["cause"]: _editor(
            group["workflow"],
            node=_node_at_fault(failures.get(group["newest"])) or group["node"],
            run=group["newest"],
            cause=group["cause"],
        )
        for group in groups
    }


def _editor(workflow: str, **query: str | None) -> str:
    return address(f"/workflows/{workflow}/edit", **query)


def _node_at_fault(failure: Failure | None) -> str | None:
    """That of the first cause. What lies behind a call is in another workflow, so the call stands for it."""
    if failure is None:
        return None
    details, cause = split_cause(failure)
    return (None if "child" in details else _node_at_fault(cause)) or failure["node"]
