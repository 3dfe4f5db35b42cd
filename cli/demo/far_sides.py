"""The demo's second part: feeds that meet an outage, and workflows that share a rate limit."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from ...client import Client, every
from ...client.filters import IncompleteFilter
from ...operations.definitions import Text
from ..terminal import Part, messages, progress
from .warehouse import Warehouse

_FEED_ROWS = 200
_DOWN_SECONDS = 5
_LIMITED_ROWS = 60
_PER_SECOND = 10
_LOOK_SECONDS = 0.2
_LIMIT = {"rateLimit": {"perSecond": _PER_SECOND}}


@dataclass(frozen=True)
class _Case:
    title: str
    api: Warehouse
    workflows: list[Text]


async def show_far_sides(client: Client) -> None:
    """The cases run side by side, each against an API of its own."""
    story = "Next, APIs that are down or overloaded. Five trials run side by side, for some 20 s."
    messages.lines([[], [(story, "bold")]])
    with ExitStack() as stack:
        feeds = _feeds(*(stack.enter_context(Warehouse(down_seconds=_DOWN_SECONDS)) for _ in range(3)))
        bare, named = (stack.enter_context(Warehouse(per_second=_PER_SECOND)) for _ in range(2))
        pairs = _pairs(bare, named)
        connections = {"connections": {"warehouse": {"url": named.url, **_LIMIT}}}
        await client.workflows.deploy([Text(json.dumps(connections), "connections.json")])
        runs = await _play(client, feeds + pairs)

    outage = f"{_FEED_ROWS} rows go to an API that answers 503 for {_DOWN_SECONDS} s. They wait it out."
    messages.lines([[], [outage], *[await _feed_line(client, case, runs[case.title]) for case in feeds]])
    limit = f"Two workflows, each at {_PER_SECOND} rows a second, share an API that allows {_PER_SECOND}."
    messages.lines([[], [limit], *[await _pair_line(client, case, runs[case.title]) for case in pairs], []])


def _feeds(put: Warehouse, post: Warehouse, asked: Warehouse) -> list[_Case]:
    reconcile = {
        "nodeSlug": "http-request",
        "config": {"url": asked.url + "/rows/${{ item }}"},
        "found": "${{ result.body.stored }}",
        "afterSeconds": 1,
    }
    rows = range(_FEED_ROWS)
    return [
        _Case("by PUT", put, [_feed("put", "PUT", put.url, rows)]),
        _Case("by POST", post, [_feed("post", "POST", post.url, rows)]),
        _Case("with reconcile", asked, [_feed("reconcile", "POST", asked.url, rows, reconcile=reconcile)]),
    ]


def _pairs(bare: Warehouse, named: Warehouse) -> list[_Case]:
    shares = {"north": range(_LIMITED_ROWS), "south": range(_LIMITED_ROWS, 2 * _LIMITED_ROWS)}

    def pair(stem: str, url: str, **keys: Any) -> list[Text]:
        return [_feed(f"{stem}-{name}", "PUT", url, rows, **_LIMIT, **keys) for name, rows in shares.items()]

    return [
        _Case("as they are", bare, pair("bare", bare.url)),
        _Case("on a connection", named, pair("named", "", connection="warehouse")),
    ]


def _feed(name: str, method: str, url: str, rows: Iterable[int], **keys: Any) -> Text:
    request = {"method": method, "url": url + "/rows/${{ item }}"}
    nodes = [
        {"id": "each", "nodeSlug": "for-each", "config": {"items": list(rows), "concurrency": 4}},
        {"id": "write", "nodeSlug": "http-request", "config": request, "onError": "break", **keys},
    ]
    edges = [{"from": "each", "port": "item", "to": "write"}]
    return Text(json.dumps({"name": name, "nodes": nodes, "edges": edges}), f"{name}.json")


async def _play(client: Client, cases: list[_Case]) -> dict[str, list[str]]:
    """The runs of each case, once all have ended."""
    runs = {
        case.title: [(await client.runs.start(workflow))["id"] for workflow in case.workflows]
        for case in cases
    }
    with progress() as line:
        for run in (run for each in runs.values() for run in each):
            while (await client.runs.wait(run, timeout_seconds=_LOOK_SECONDS))["finishedAt"] is None:
                line.show(f"{sum(len(case.api.writes) for case in cases)} rows have arrived")
    return runs


async def _open_effects(client: Client, runs: list[str]) -> list[str]:
    records = [
        each for run in runs async for each in every(client.incomplete.list, IncompleteFilter(run=run))
    ]
    return [record["error"]["effect"] for record in records]


async def _feed_line(client: Client, case: _Case, runs: list[str]) -> list[Part]:
    effects, api = await _open_effects(client, runs), case.api
    figures = [f"{api.answers[503]} requests while it was down", f"{len(api.writes)} rows arrived"]
    figures.append(f"{sum(count > 1 for count in api.writes.values())} twice")
    return _line(case, effects, figures)


async def _pair_line(client: Client, case: _Case, runs: list[str]) -> list[Part]:
    api = case.api
    figures = [
        f"429 for {api.answers[429]} of {api.answers.total()} requests",
        f"{len(api.writes)} rows arrived",
    ]
    return _line(case, await _open_effects(client, runs), figures)


def _line(case: _Case, effects: list[str], figures: list[str]) -> list[Part]:
    in_doubt = effects.count("unknown")
    parked = f"{len(effects)} parked" + (f" ({in_doubt} in doubt)" if in_doubt else "")
    return [(f"  {case.title:<17}", "bold"), ", ".join([*figures, parked])]
