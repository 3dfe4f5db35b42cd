"""Writes the events of outages, holds and connections to a `Bench`, as engines would."""

import json

from mulligan.core import events as e
from mulligan.core.clock import SECOND
from mulligan.core.connection import Connection
from mulligan.core.far_sides.state import ends_at
from mulligan.core.ids import FAR_SIDES, NO_WORKFLOW

SHOP, BANK = "https://shop.example", "https://bank.example"
HOUR = 3600 * SECOND


def tell(bench, *bodies):
    bench.add(FAR_SIDES, *bodies, workflow=NO_WORKFLOW, revision=None, pass_=0)


def caller(far_side=SHOP, connection=None, workflow="orders"):
    return e.Caller(far_side, connection, workflow, "push", "main", False)


def begin(bench, outage, far_side=SHOP, **node):
    tell(bench, e.OutageBegan(outage, far_side, bench.now, caller(far_side, **node)))
    judge(bench, outage, far_side, **node)


def judge(bench, outage, far_side=SHOP, is_held=True, **node):
    """Returns when the outage is to end."""
    standing = e.Standing(caller(far_side, **node), is_held, bench.now, bench.now, bench.now)
    tell(bench, e.NodeJudged(outage, standing, ends_at(standing)))
    return ends_at(standing)


def end(bench, outage):
    tell(bench, e.OutageEnded(outage, SHOP, 0, bench.now, "recovered"))


def held(step, far_side=SHOP, connection=None, why="outage"):
    return e.StepHeld(*step.where, far_side, connection, why)


def released(step, why="goes-on"):
    return e.StepReleased(*step.where, SHOP, 1.0, why)


def connection(name="shop", revision="one", url=f"{SHOP}/api", **limits):
    return Connection(name, revision, SHOP, json.dumps({"url": url}), **limits)
