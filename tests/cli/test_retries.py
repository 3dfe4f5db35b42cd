"""A run and all its retries have each once-only effect at most once between them."""

import pytest

from tests.support.http_server import Reply

ORDER = """
nodes:
  - {id: stock, nodeSlug: http-request, config: {method: PUT, url: "${{ vars.shop }}/stock"}}
  - {id: charge, nodeSlug: http-request, config: {method: POST, url: "${{ vars.shop }}/charge"}}
edges: [{from: stock, to: charge}]
"""


@pytest.fixture(params=["file", "deployed"])
def failed(mulligan, shop, request):
    """A run that has failed at `stock`, which is mended since."""
    shop.route("/stock", Reply(400))
    shop.route("/charge", Reply(201))
    path = mulligan.workflow(ORDER, shop=shop.url)
    if request.param == "deployed":
        mulligan("deploy", path)
    run = mulligan.json("run", path if request.param == "file" else mulligan.name, exits=1)["id"]
    shop.route("/stock", Reply(200, delay_seconds=0.2))
    return run


def test_a_run_that_was_retried_is_resumed_only_with_force(mulligan, shop, failed):
    retry = mulligan.json("retry", failed)["id"]
    refusal = mulligan("resume", failed, exits=None)
    assert (len(shop.requests("/charge")), refusal.status) == (1, 2)
    assert f"in run {retry}" in refusal.err
    assert [event["retry"] for event in mulligan.events(failed, "RunRetried")] == [retry]
    mulligan("resume", failed, "--force")
    assert len(shop.requests("/charge")) == 2


@pytest.mark.parametrize("verbs", [("retry", "retry", "retry"), ("retry", "resume", "retry")], ids="+".join)
def test_of_orders_given_at_once_one_charges(mulligan, shop, failed, verbs):
    processes = [mulligan.start(verb, failed) for verb in verbs]
    statuses = sorted(process.finish(None).status for process in processes)
    assert (len(shop.requests("/charge")), statuses) == (1, [0, 2, 2])


def test_of_a_run_and_its_retries_that_are_resumed_at_once_one_charges(mulligan, shop, failed):
    shop.route("/stock", Reply(400))
    second = mulligan.json("retry", failed, exits=1)["id"]
    third = mulligan.json("retry", second, exits=1)["id"]
    shop.route("/stock", Reply(200, delay_seconds=0.2))
    processes = [mulligan.start("resume", run) for run in (third, second, failed)]
    statuses = sorted(process.finish(None).status for process in processes)
    assert (len(shop.requests("/charge")), statuses) == (1, [0, 2, 2])
