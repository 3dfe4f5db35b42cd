"""The judge can fail: each broken promise is planted in an account that it otherwise accepts."""

import pytest

from tests.chaos.far_side import Arrival
from tests.chaos.judge import judge

LOST = {"node": "ship", "kind": "lost", "effect": "unknown"}


def run(workflow, status="succeeded", **more):
    known = {"id": "r", "label": "o", "parent": None, "finishedAt": "then", "reason": None}
    return known | {"workflow": workflow, "status": status} | more


def once(status=200, run="r"):
    return [Arrival(run, None, status)]


def keyed(*actions):
    return {action: [Arrival("r", f"{action}-o", 200)] * 2 for action in actions}


def batch(succeeded):
    return run("batch", outputs={"tallies": {"succeeded": succeeded, "failed": 3 - succeeded}})


def verdict(runs, seen):
    return "\n".join(judge({"o": {"r"}}, {"o": seen}, runs))


PAID = {"charge": once(), **keyed("receipt")}
FAMILY = [run("parent"), run("errand", id="c", parent="r")]


@pytest.mark.parametrize(
    ("runs", "seen"),
    [
        ([run("payment")], PAID),
        ([run("saga")], {"ship": once(), **keyed("reserve", "confirm")}),
        ([run("saga", "failed", reason=LOST)], {"ship": once(), **keyed("reserve", "release")}),
        ([batch(1)], {"line-0": once(), "line-1": once(422)}),
        (FAMILY, {"deliver": once(run="c")}),
    ],
)
def test_accounts_that_agree_pass(runs, seen):
    assert verdict(runs, seen) == ""


@pytest.mark.parametrize(
    ("runs", "seen", "complaint"),
    [
        ([], {}, "accepted and lost"),
        ([run("payment"), run("payment", id="again")], PAID, "started twice"),
        ([*FAMILY, run("errand", id="d", parent="r")], {"deliver": once(run="c")}, "started twice"),
        ([run("payment", "running", finishedAt=None)], PAID, "never ended"),
        ([run("payment")], PAID | {"charge": once(503) + once()}, "arrived 2 times"),
        ([run("payment")], PAID | {"receipt": [Arrival("r", "receipt-o-1", 200)]}, "did not keep its key"),
        ([run("payment")], PAID | {"charge": once(run="ghost")}, "a run that the log lacks"),
        ([run("payment")], keyed("receipt"), "is succeeded"),
        ([run("saga")], {"ship": once(), **keyed("reserve", "confirm", "release")}, "is succeeded"),
        ([run("saga", "failed", reason=LOST)], keyed("reserve"), "is failed"),
        (
            [run("saga", "failed", reason=LOST | {"effect": "none"})],
            {"ship": once(), **keyed("reserve", "release")},
            "is failed",
        ),
        ([batch(2)], {"line-0": once()}, "is succeeded"),
        ([run("parent")], {}, "is succeeded"),
    ],
)
def test_a_broken_promise_is_named(runs, seen, complaint):
    assert complaint in verdict(runs, seen)
