"""The metrics of outages, holds and paces. Origins may come from data, so only so many get a label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from operator import itemgetter

from prometheus_client.core import GaugeMetricFamily, Metric

from ..client import every
from ..client.filters import OutageFilter
from ..operations.connections import Connection
from ..operations.nouns import Operations

MOST_SERIES = 100
_OTHER = "other"

_Labels = tuple[str, ...]


async def far_side_metrics(client: Operations) -> list[Metric]:
    connections = await client.connections.list()
    deployed = [each for each in connections if each["revision"]]
    # With zeros, so that a connection's first trouble is an increase.
    outages = Counter[_Labels]({(each["farSide"],): 0 for each in deployed})
    async for outage in every(client.outages.list, OutageFilter(statuses=("open",))):
        outages[outage["farSide"],] += 1
    held = Counter[_Labels]({(each["farSide"], "outage"): 0 for each in deployed})
    for group in await client.outages.held():
        held[group["farSide"], group["why"]] += group["steps"]
    holds = {_labels(each): int(_is_held_itself(each)) for each in connections}
    paces = {_labels(each): each["pace"] for each in connections if each["pace"] is not None}
    slowest = dict(sorted(paces.items(), key=itemgetter(1))[:MOST_SERIES])
    place = "far_side", "connection"
    return [
        _gauge("open_outages", "Outages that have not ended.", ["far_side"], _bounded(outages, ())),
        _gauge("held_steps", "Steps that are held now.", ["far_side", "why"], _bounded(held, ("",))),
        _gauge("operator_holds", "Holds that operators have placed.", place, _bounded(holds, ("",))),
        _gauge("pace_per_second", "How many steps a second may start now.", place, slowest),
    ]


def _labels(connection: Connection) -> _Labels:
    return connection["farSide"], connection["name"] if connection["revision"] else ""


def _is_held_itself(connection: Connection) -> bool:
    return connection["hold"] is not None and connection["hold"]["name"] == connection["name"]


def _bounded(counts: Mapping[_Labels, int], blanks: _Labels) -> dict[_Labels, int]:
    """The rest are always there, so that a sum is whole, and is 0 rather than absent when all is well."""
    ranked = sorted(counts.items(), key=lambda each: (-each[1], each[0]))
    return {**dict(ranked[:MOST_SERIES]), (_OTHER, *blanks): sum(count for _, count in ranked[MOST_SERIES:])}


def _gauge(name: str, meaning: str, labels: Sequence[str], values: Mapping[_Labels, float]) -> Metric:
    gauge = GaugeMetricFamily(f"mulligan_{name}", meaning, labels=labels)
    for key, value in sorted(values.items()):
        gauge.add_metric(key, value)
    return gauge
