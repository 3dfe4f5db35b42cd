"""The command line and the API pass on what was seen, and say what an order has left alone."""

from tests.support.api import problem
from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.support.workflows import ECHO, HOOK

BOOK = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: [1, 2]}}
  - {id: book, nodeSlug: http-request, config: {url: "${{ vars.url }}"}, onError: DIRECTIVE}
edges: [{from: each, port: item, to: book}]
"""


def seen(thing):
    return f"{thing['id']}@{thing['seq']}"


def stopped(api, shop, directive):
    api.deploy(BOOK.replace("DIRECTIVE", directive), url=shop.route("/book", Reply(422)))
    return api.ended(api.post("runs", workflow=api.name)["id"])


def test_an_order_about_a_run_that_has_changed_is_refused(api, shop):
    run = stopped(api, shop, "fail")
    api.post(f"runs/{seen(run)}/resume")
    api.ended(run["id"])

    for verb in ("resume", "retry", "cancel"):
        problem(api.request("POST", f"runs/{seen(run)}/{verb}"), 409, "stale")
        assert "resumed in the meantime" in api.command(verb, seen(run), exits=2).err
    assert len(shop.requests()) == 2


def test_an_order_about_records_names_the_one_that_it_left_alone(api, shop):
    run = stopped(api, shop, "break")["id"]
    first, second = map(seen, api.items("incomplete", run=run))
    api.post("incomplete/resume", ids=[first])
    problem(api.request("POST", "incomplete/discard", json={"ids": [first]}), 409, "stale")

    result = api.command("incomplete", "discard", first, second, exits=3)

    assert "in the meantime" in result.out
    assert "1 record discarded, 1 left alone" in result.err
    assert [each["item"] for each in api.items("incomplete", run=run)] == [1]


def test_a_missed_run_that_was_started_meanwhile_is_not_reported_as_discarded(api):
    api.deploy(HOOK + ECHO)
    api.post(f"workflows/{api.name}/deactivate")
    for number in range(2):
        api.fire(number)
    eventually(lambda: len(api.missed()) == 2)
    started, other = (each["id"] for each in api.missed())
    api.post("missed/start", ids=[started])

    result = api.command("missed", "discard", started, other, exits=3)

    assert f"{started} has already been started" in result.err
    assert "1 firing discarded" in result.err
