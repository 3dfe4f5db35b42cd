"""What holds steps now: each open outage and each operator's hold, with the steps that wait for it."""

from dataclasses import dataclass
from typing import NamedTuple

from ...client import every
from ...client.filters import OutageFilter
from ...core.origins import covers
from ...operations.connections import Connection
from ...operations.nouns import Operations
from ...operations.outages import HeldGroup, Outage
from .formats import address


class HeldNode(NamedTuple):
    """A node can be held with no step waiting. `link` leads to its runs, or else to its workflow."""

    workflow: str
    node: str
    steps: int
    runs: int
    link: str


@dataclass(frozen=True, slots=True)
class Holding:
    outages: list[tuple[Outage, list[HeldNode]]]
    holds: list[tuple[Connection, list[HeldNode]]]

    def __bool__(self) -> bool:
        return bool(self.outages or self.holds)


async def holding_now(client: Operations, connections: list[Connection]) -> Holding:
    outages = [each async for each in every(client.outages.list, OutageFilter(statuses=("open",)))]
    held = [each for each in connections if has_own_hold(each)]
    groups = await client.outages.held() if outages or held else []
    return Holding(
        [(each, _held_by_outage(each, groups)) for each in outages],
        [(each, _waiting(groups, "maintenance", each["name"])) for each in held],
    )


def has_own_hold(connection: Connection) -> bool:
    """A connection is also held by a hold on its origin."""
    return connection["hold"] is not None and connection["hold"]["name"] == connection["name"]


def _waiting(groups: list[HeldGroup], why: str, name: str) -> list[HeldNode]:
    return [
        HeldNode(each["workflow"], each["node"], each["steps"], each["runs"], _link(each))
        for each in groups
        if each["why"] == why and covers(name, each["farSide"], each["connection"])
    ]


def _link(group: HeldGroup) -> str:
    if group["runs"] == 1:
        return address(f"/runs/{group['run']}", node=group["node"])
    return address("/runs", workflow=group["workflow"], held=1)


def _held_by_outage(outage: Outage, groups: list[HeldGroup]) -> list[HeldNode]:
    waiting = _waiting(groups, "outage", outage["farSide"])
    held = {(each["workflow"], each["node"]) for each in outage["nodes"] if each["held"]}
    idle = sorted(held - {(each.workflow, each.node) for each in waiting})
    return waiting + [
        HeldNode(workflow, node, 0, 0, address(f"/workflows/{workflow}", node=node))
        for workflow, node in idle
    ]
