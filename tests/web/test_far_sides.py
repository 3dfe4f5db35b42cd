"""Outages, connections and holds in the API and the metrics."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from mulligan.client import Client, Settings
from mulligan.core import events as e
from mulligan.log.clock import wall_clock
from mulligan.web.far_side_metrics import MOST_SERIES, far_side_metrics
from tests.support.api import DEPLOYER, OPERATOR, problem
from tests.support.bench import StepEvents, started
from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.support.outages import HOUR, begin, held, tell


def deploy_connection(api, url, **settings):
    """It has the name of the test's workflow."""
    api.post("workflows", definitions=[json.dumps({"connections": {api.name: {"url": url, **settings}}})])


def test_two_operators_hold_at_once_and_a_stale_release_is_refused(api, shop):
    deploy_connection(api, shop.url)
    seen = api.get(f"connections/{api.name}")["seq"]

    def hold(token):
        return api.request("POST", "connections/hold", token, json={"name": f"{api.name}@{seen}"}).json()

    with ThreadPoolExecutor() as threads:
        results = list(threads.map(hold, (OPERATOR, DEPLOYER)))
    assert sorted(result["changed"] for result in results) == [False, True]
    assert results[0]["hold"] == results[1]["hold"]
    problem(api.request("POST", "connections/release", json={"name": f"{api.name}@{seen}"}), 409, "stale")
    assert api.post("connections/release", name=f"{api.name}@{results[0]['seq']}")["state"] == "ok"


def test_bad_names_and_filters_are_problems(any_api):
    for body, status in [
        ({"name": "zzz"}, 404),
        ({"name": "https://"}, 422),
        ({}, 422),
        ({"name": "a\0"}, 404),
    ]:
        problem(any_api.request("POST", "connections/hold", json=body), status)
    for path, status in [("outages/zzz", 404), ("outages?status=zzz", 422), ("outages?cursor=zzz", 422)]:
        problem(any_api.request("GET", path), status)


def test_the_metrics_follow_an_outage_and_a_hold(api, shop):
    shop.route("/stock", Reply(503))
    deploy_connection(api, shop.url, rateLimit={"perSecond": 50})
    get = f"{{id: get, nodeSlug: http-request, connection: {api.name}, config: {{url: /stock}}"
    api.deploy(f"nodes: [{get}, retry: {{backoffSeconds: 0}}}}]")
    place, own = f'far_side="{shop.url}"', f'connection="{api.name}",far_side="{shop.url}"'

    def expect(outages, for_outage, holds, for_hold=None):
        expected = {
            f"mulligan_open_outages{{{place}}}": outages,
            f'mulligan_held_steps{{{place},why="outage"}}': for_outage,
            f'mulligan_held_steps{{{place},why="maintenance"}}': for_hold,
            f"mulligan_operator_holds{{{own}}}": holds,
            f"mulligan_pace_per_second{{{own}}}": 50,
        }

        def look():
            metrics = api.metrics()
            return {name: metrics.get(name) for name in expected} == expected

        eventually(look, f"the metrics {expected}")

    expect(outages=0, for_outage=0, holds=0)
    run = api.post("runs", workflow=api.name)["id"]
    expect(outages=1, for_outage=1, holds=0)
    assert [outage["held"] for outage in api.items("outages", farSide=api.name, status="open")] == [1]
    api.post("connections/hold", name=api.name)
    expect(outages=1, for_outage=0, holds=1, for_hold=1)
    shop.route("/stock")
    api.post("connections/release", name=api.name)
    assert api.ended(run)["status"] == "succeeded"
    assert api.get(f"connections/{api.name}")["state"] == "ok"


@pytest.mark.parametrize("bench", ["sqlite"], indirect=True)
async def test_however_many_far_sides_there_are_the_series_are_few_and_add_up(bench, tmp_path):
    bench.now, many = wall_clock(), MOST_SERIES + 30
    bench.add("run", started())
    for number in range(many):
        origin = f"https://{number}.example"
        begin(bench, f"outage{number}", origin)
        tell(bench, e.HoldPlaced(origin, "ada", None))
        tell(bench, e.PaceSlowed(e.Pace(origin, many - number, bench.now, bench.now + HOUR)))
        bench.add("run", held(StepEvents(number), origin))
    await bench.project()
    async with Client(Settings(home=tmp_path)) as client:
        *counts, paces = await far_side_metrics(client)
    for metric in counts:
        assert (len(metric.samples), sum(each.value for each in metric.samples)) == (MOST_SERIES + 1, many)
    assert sorted(each.value for each in paces.samples) == list(range(1, MOST_SERIES + 1))
