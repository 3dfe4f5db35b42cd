"""What the command line reports is what happened."""

import json

from tests.support.http_server import Reply

IMPORT = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: "${{ input }}"}}
  - id: book
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.shop }}/book", body: {says: "${{ item }}"}}
    onError: break
edges: [{from: each, port: item, to: book}]
"""


def park(mulligan, shop, *complaints):
    """Run an item for each complaint, which the far side then answers it with."""
    shop.route(
        "/book", lambda request: Reply(422, {"error": said}) if (said := request.json()["says"]) else Reply()
    )
    path = mulligan.workflow(IMPORT, shop=shop.url)
    return mulligan.json("run", path, "--input", json.dumps(complaints), exits=3)["id"]


def test_records_are_grouped_by_what_the_far_side_said_and_a_cause_selects_just_its_group(mulligan, shop):
    suppliers = [f"unknown supplier S-{number}" for number in range(5)]
    run = park(mulligan, shop, *suppliers, *["price is not a number"] * 4)

    groups = mulligan.list("incomplete", "list", "--run", run, "--group")
    expected = [(5, "unknown supplier #"), (4, "price is not a number")]
    assert [(group["count"], group.get("answer")) for group in groups] == expected
    assert "price is not a number" in mulligan("incomplete", "list", "--run", run, "--group").out

    mulligan("incomplete", "discard", "--all", "--cause", groups[1]["cause"])
    left = mulligan.list("incomplete", "list", "--run", run)
    assert [(each["item"], each["cause"]) for each in left] == [(s, groups[0]["cause"]) for s in suppliers]
    assert "is no cause" in mulligan("incomplete", "list", "--cause", "unknown supplier", exits=2).err


def test_a_closed_record_shows_who_closed_it_why_and_the_correction(mulligan, shop):
    run = park(mulligan, shop, "no price", "no sku", "no name")
    corrected, typed, dropped = (each["id"] for each in mulligan.list("incomplete", "list", "--run", run))

    def order(actor, *arguments, exits=0):
        mulligan("incomplete", *arguments, "--reason", f"{actor} checked", exits=exits, LOGNAME=actor)

    order("days", "resume", corrected, "--item", '"still no price"', exits=3)
    order("nights", "resume", corrected, "--item", "null")
    order("sales", "resume", typed, "--output", '{"id": 7}')
    order("audit", "discard", dropped)

    closed = mulligan.list("incomplete", "list", "--run", run, "--status", "all")
    assert [each.get("closure") for each in closed] == [
        {"actor": actor, "reason": f"{actor} checked", "choice": None}
        for actor in ("nights", "sales", "audit")
    ]
    for record, expected in [
        (corrected, [("days", {"item": "still no price"}), ("nights", {"item": None})]),
        (typed, [("sales", {"output": {"id": 7}})]),
        (dropped, []),
    ]:
        resumes = mulligan.json("incomplete", "show", record)["resumes"]
        assert [(each["actor"], each["edit"]) for each in resumes] == expected
    shown = mulligan("incomplete", "show", typed).out
    assert "by sales: sales checked" in shown
    assert "Typed-in output" in shown


def test_a_typed_in_output_is_marked_wherever_it_is_shown(mulligan, shop):
    shop.route("/book", Reply(500))
    path = mulligan.workflow(
        'nodes: [{id: book, nodeSlug: http-request, config: {method: POST, url: "${{ vars.shop }}/book"}}]',
        shop=shop.url,
    )
    run = mulligan.json("run", path, exits=1)["id"]
    typed = ("--output", '{"status": 201}', "--reason", "seen in the shop")
    ended = mulligan.json("resume", run, *typed, LOGNAME="nights")

    assert (ended["outputs"], ended.get("supplied")) == ({"book": {"status": 201}}, ["book"])
    [step] = mulligan.list("steps", run)
    assert step["supplied"] == {"actor": "nights", "reason": "seen in the shop"}
    assert "typed in by nights" in mulligan("steps", run).out
    assert "typed in by nights" in mulligan("replay", run).out
    assert "the output of book" in mulligan("show", run).out


def test_a_run_that_has_succeeded_lists_no_superseded_step_as_failed(mulligan, shop):
    shop.route("/rate", Reply(404), Reply())
    shop.route("/ship", Reply(409), Reply())
    path = mulligan.workflow(
        """
        nodes:
          - {id: pay, nodeSlug: set, config: {value: 1}, undo: {nodeSlug: set, config: {value: 0}}}
          - {id: rate, nodeSlug: http-request, config: {url: "${{ vars.shop }}/rate"}, onError: route}
          - {id: ship, nodeSlug: http-request, config: {url: "${{ vars.shop }}/ship"}, onError: route}
          - {id: stop, nodeSlug: stop-and-error, config: {message: not shipped}}
        edges:
          - {from: pay, to: rate}
          - {from: rate, to: ship}
          - {from: rate, port: error, to: ship}
          - {from: ship, port: error, to: stop}
        """,
        shop=shop.url,
    )
    run = mulligan.json("run", path, exits=1)["id"]
    assert mulligan.json("resume", run)["status"] == "succeeded"

    steps = [
        (each["node"], each["status"]) for each in mulligan.list("steps", run) if each["phase"] == "main"
    ]
    assert steps == [
        ("pay", "succeeded"),
        *[(node, "superseded") for node in ("rate", "ship", "stop")],
        *[(node, "succeeded") for node in ("rate", "ship")],
    ]
    assert mulligan.list("steps", run, "--status", "failed") == []


def test_the_top_causes_of_attempts_are_told_apart_by_what_the_far_side_said(mulligan, shop):
    park(mulligan, shop, "no item 1", "no item 2", "no price")
    causes = mulligan.json("stats", "--workflow", mulligan.name)["causes"]
    assert [(each["attempts"], each.get("answer")) for each in causes] == [(2, "no item #"), (1, "no price")]
