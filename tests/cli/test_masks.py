"""Mending a run whose data is shown with masks."""

import json

from tests.support.http_server import Reply
from tests.support.installations import SECRET

ORDERS = """
nodes:
  - {id: fetch, nodeSlug: http-request, config: {url: "${{ vars.shop }}/fetch"}}
  - {id: each, nodeSlug: for-each, config: {items: "${{ input.body }}"}}
  - {id: order, nodeSlug: set, config: {value: "${{ item }}"}}
  - id: push
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.shop }}/push", body: "${{ input }}"}
    onError: POLICY
  - id: book
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.shop }}/book", body: "${{ input }}"}
edges:
  [{from: fetch, to: each}, {from: each, port: item, to: order},
   {from: order, to: push}, {from: push, to: book}]
"""
SITE = f"{SECRET} 2"


def refused(mulligan, shop, policy, sites=(SITE,)):
    """The id of a run whose orders were refused for their quantity."""
    shop.route("/fetch", Reply(body=[{"site": site, "qty": -1} for site in sites]))
    shop.route("/push", lambda request: Reply(200 if request.json()["qty"] > 0 else 422, request.json()))
    shop.route("/book")
    path = mulligan.workflow(ORDERS.replace("POLICY", policy), shop=shop.url)
    return mulligan.json("run", path, exits=None)["id"]


def pushed(shop):
    return [request.json() for request in shop.requests("/push")]


def test_a_mask_that_is_left_in_a_corrected_input_is_sent_as_what_it_hides(mulligan, shop):
    run = refused(mulligan, shop, "fail")
    assert "Cannot tell" in mulligan("resume", run, "--input", '{"at": "[secret]!", "qty": 1}', exits=2).err
    mulligan("resume", run, "--input", '{"site": "[secret] 2", "qty": 1}')
    assert pushed(shop) == [{"site": SITE, "qty": -1}, {"site": SITE, "qty": 1}]
    assert SECRET not in json.dumps(mulligan.events(run))


def test_one_correction_of_many_records_keeps_what_each_had(mulligan, shop):
    sites = [SITE, "[secret] 2", f"{SECRET.encode().hex()} 2"]
    run = refused(mulligan, shop, "break", sites)
    mulligan("incomplete", "resume", "--all", "--run", run, "--input", '{"site": "[secret] 2", "qty": 1}')
    assert sorted(each["site"] for each in pushed(shop)[3:]) == sorted(sites)


def test_a_corrected_item_and_a_supplied_output_keep_their_masks(mulligan, shop):
    edit = '{"site": "[secret] 2", "qty": 1}'
    mulligan("incomplete", "resume", "--all", "--run", refused(mulligan, shop, "break"), "--item", edit)
    assert pushed(shop)[-1] == {"site": SITE, "qty": 1}
    mulligan("resume", refused(mulligan, shop, "fail"), "--output", edit)
    assert shop.requests("/book")[-1].json() == {"site": SITE, "qty": 1}


def test_a_command_that_lacks_a_secret_for_a_corrected_item_does_not_blame_the_engine(served, shop):
    run = refused(served, shop, "fail")
    order = "resume", run, "--item", '{"site": "[secret] 2", "qty": 1}'
    assert "where the order is given" in served(*order, exits=2, MULLIGAN_SECRET_API_KEY="").err
    assert len(pushed(shop)) == 1
