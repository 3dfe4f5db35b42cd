import json

import pytest

from tests.support.command import ROOT, eventually
from tests.support.http_server import Reply

ROLLBACK = [
    *("AttemptFailed", "RetryDeclined", "StepFailed", "RollbackStarted"),
    *("UndoRequested", "AttemptStarted", "AttemptSucceeded") * 2,
    "RunFinished",
]
FIRST = 7  # after RunStarted, two steps, and the start of the third
LAST_OF_EACH_COMMIT = [12, 15, 17]


def kill_at(mulligan, shop, when, seq):
    """Run the saga, whose shipping fails, with a kill at that event; then let it finish."""
    order = f"{when}-{seq}"
    effects = {}

    def once(request):
        effects.setdefault(request.headers["Idempotency-Key"], request.path)
        return Reply(201, {"id": f"{request.path[1:]}-{order}"})

    for path in ("/payments", "/reservations", "/refunds", "/releases", "/captures"):
        shop.route(path, once)
    shop.route("/shipments", Reply(422))
    wired = {
        "MULLIGAN_NODES": "tests.support.tripwire",
        "PYTHONPATH": str(ROOT),
        "TRIPWIRE": f"{when}:{seq}",
    }
    payload = json.dumps({"order": order, "sku": "TEA-1", "cents": 1250})
    start = "run", ROOT / "examples/saga.yaml", f"--var=service={shop.url}", "--input", payload
    if mulligan.on_kafka:
        doomed = mulligan.serve(**wired)
        mulligan(*start, "--detach")
        eventually(lambda: not doomed.alive, "the kill")
        mulligan.serve()
    else:
        mulligan(*start, exits=-9, **wired)

    [run] = mulligan.list("runs", "--label", order)
    assert mulligan.json("wait", run["id"], exits=1)["incomplete"] == 0
    assert list(effects.values()) == ["/payments", "/reservations", "/releases", "/refunds"]
    return mulligan.events(run["id"])


@pytest.mark.parametrize("when", ["before", "after"])
def test_each_undo_takes_effect_once_whichever_event_of_the_rollback_the_engine_is_killed_at(
    plain, shop, when
):
    for seq in range(FIRST, FIRST + len(ROLLBACK)):
        events = kill_at(plain, shop, when, seq)
        undone = [e["node"] for e in events if e["type"] == "AttemptSucceeded" and e["phase"] == "undo"]
        assert undone == ["reserve", "pay"]
    if when == "after":
        assert [event["type"] for event in events[FIRST - 1 :]] == ROLLBACK


@pytest.mark.parametrize("back_end", ["kafka"])
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("seq", LAST_OF_EACH_COMMIT)
def test_the_same_holds_on_kafka_for_each_commit_of_the_rollback(isolated, shop, when, seq):
    kill_at(isolated, shop, when, seq)
