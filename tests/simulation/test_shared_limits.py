"""Two engines under a backlog on one connection, which no seed keeps up for long enough to measure."""

import asyncio
from collections import Counter
from itertools import count
from unittest.mock import patch

import pytest

from mulligan.compiler.workflow import compile_source
from mulligan.core import commands as c
from mulligan.core.far_sides import sharing
from tests.simulation.keepers import connection
from tests.simulation.nodes import CATALOG
from tests.simulation.test_scenarios import play
from tests.simulation.weather import SITES
from tests.support.story import definition

SECONDS = 20


def feed(name, concurrency):
    loop = {"nodeSlug": "for-each", "config": {"items": list(range(400)), "concurrency": concurrency}}
    work = {"nodeSlug": "sim:work", "connection": "own", "config": {"url": f"/{name}"}}
    source = definition({"each": loop, "work": work}, "each.item > work", name)
    plan = compile_source(source, "flow.json", CATALOG).plan
    return [
        c.RecordRevision(id=f"record {name}", workflow=name, source=source, plan=plan),
        c.Deploy(id=f"deploy {name}", workflow=name, revision=plan.revision),
        c.Fire(id=f"fire {name}", workflow=name, run=name),
    ]


def requests_under(**limits):
    """A greedy and a modest workflow on one engine, and a third on the other, once all three are going."""

    async def scene(simulation):
        partition_of, deliver = simulation.broker.partition_of, simulation.operators.deliver
        own = connection("own", "limited", SITES[0], **limits)
        await deliver([c.DeployConnections(id="connect", connections=(own,))])
        await asyncio.sleep(2)
        for kind, partition, concurrency in (("greedy", 0, 60), ("modest", 0, 6), ("far", 1, 6)):
            name = next(name for n in count() if partition_of(name := f"{kind}-{n}") == partition)
            await deliver(feed(name, concurrency))
        await asyncio.sleep(SECONDS + 3)

    simulation = play(scene, hosts=2)
    since = simulation.far_side.ledger[-1].time - SECONDS
    return [visit for visit in simulation.far_side.ledger if visit.time > since and visit.connection == "own"]


def smallest_share(visits):
    shares = Counter(visit.path.partition("-")[0] for visit in visits)
    return min(shares[path] for path in ("/greedy", "/modest", "/far")) / len(visits)


def test_a_rate_limit_is_nearly_reached_never_passed_and_starves_no_workflow():
    visits = requests_under(per_second=10.0)
    assert len(visits) >= 0.9 * 10 * SECONDS
    assert min(last.time - first.time for first, last in zip(visits, visits[10:], strict=False)) >= 1
    assert smallest_share(visits) > 0.15


@pytest.mark.parametrize("places", [1, 4])
def test_the_places_are_filled_never_passed_and_starve_no_workflow(places):
    visits = requests_under(concurrency=places)
    assert max(sum(each.time <= visit.time < each.until for each in visits) for visit in visits) == places
    assert smallest_share(visits) > 0.1


def test_an_engine_that_keeps_its_place_for_ever_is_seen_to_starve_the_other():
    shares = sharing._shares
    with patch.object(sharing, "_shares", lambda wishes, most, now: shares(wishes, most, 0)):
        assert smallest_share(requests_under(concurrency=1)) == 0
