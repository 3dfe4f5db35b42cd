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
