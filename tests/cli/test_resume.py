"""Resuming a failed run."""

import pytest

from tests.support.http_server import Reply

CHAIN = """
nodes:
  - {id: fetch, nodeSlug: http-request, config: {url: "${{ vars.shop }}/fetch"}}
  - {id: order, nodeSlug: set, config: {value: "${{ input.body }}"}}
  - id: push
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.shop }}/push", body: "${{ input }}"}
  - {id: result, nodeSlug: set, config: {value: "${{ input.body }}"}}
edges:
  - {from: fetch, to: order}
  - {from: order, to: push}
  - {from: push, to: result}
"""


@pytest.fixture
def failed(mulligan, shop):
    """The id of a run whose `push` was refused for its order's negative quantity."""
    shop.route("/fetch", Reply(body={"quantity": -1}), Reply(body={"quantity": 3}))
    shop.route("/push", lambda request: Reply(201 if request.json()["quantity"] > 0 else 422, request.json()))
    path = mulligan.workflow(CHAIN, shop="http://127.0.0.1:1")
    return mulligan.json("run", path, "--var", f"shop={shop.url}", exits=1)["id"]


def paths(shop):
    return [request.path for request in shop.requests()]


def test_an_edited_input_repeats_only_the_failed_step_and_is_on_record(mulligan, shop, failed):
    run = mulligan.json("resume", failed, "--input", '{"quantity": 1}', "--reason", "a typo at the supplier")

    assert (run["id"], run["passes"], run["outputs"]) == (failed, 2, {"result": {"quantity": 1}})
    assert paths(shop) == ["/fetch", "/push", "/push"]
    events = mulligan.events(failed)
    (resumed,) = [event for event in events if event["type"] == "RunResumed"]
    assert resumed["reason"] == "a typo at the supplier"
    assert resumed["actor"]
    pushes = [event for event in events if event["type"] == "AttemptStarted" and event["node"] == "push"]
    assert [(event["attempt"], event["pass"]) for event in pushes] == [(1, 1), (2, 2)]

    assert "succeeded" in mulligan("resume", failed, exits=2).err
    assert len(mulligan.events(failed)) == len(events)


def test_a_supplied_output_skips_the_step_even_if_it_is_null(mulligan, shop, failed):
    run = mulligan.json("resume", failed, "--output", "null", exits=1)
    assert run["reason"]["node"] == "result"

    (mulligan.folder / "output.json").write_text('"by hand"')
    run = mulligan.json("resume", failed, "--output", "@output.json")

    assert run["outputs"] == {"result": "by hand"}
    assert paths(shop) == ["/fetch", "/push"]


def test_from_runs_an_earlier_node_and_what_follows_it_again(mulligan, shop, failed):
    assert "fetc" in mulligan("resume", failed, "--from", "fetc", exits=2).err

    run = mulligan.json("resume", failed, "--from", "fetch")

    assert run["outputs"] == {"result": {"quantity": 3}}
    assert paths(shop) == ["/fetch", "/push", "/fetch", "/push"]


def test_repeating_a_post_that_succeeded_takes_force(mulligan, shop):
    shop.route("/push", Reply(201))
    shop.route("/check", Reply(404), Reply())
    path = mulligan.workflow(
        """
        nodes:
          - {id: push, nodeSlug: http-request, config: {method: POST, url: "${{ vars.shop }}/push"}}
          - {id: check, nodeSlug: http-request, config: {url: "${{ vars.shop }}/check"}, onError: break}
        edges:
          - {from: push, to: check}
        """,
        shop=shop.url,
    )
    run = mulligan.json("run", path, exits=3)
    (record,) = mulligan.list("incomplete", "list", "--run", run["id"])

    assert "--force" in mulligan("resume", run["id"], "--from", "push", exits=2).err
    after = mulligan.json("incomplete", "resume", record["id"], "--from", "push", "--force")

    assert (after["status"], after["incomplete"]) == ("succeeded", 0)
    assert paths(shop) == ["/push", "/check", "/push", "/check"]


def test_a_corrected_definition_is_used_if_it_fits_and_keeps_the_runs_variables(mulligan, shop, failed):
    before = mulligan.json("show", failed)
    renamed = mulligan.workflow(CHAIN.replace("push", "send"), shop="")
    assert "push" in mulligan("resume", failed, "--workflow", renamed, exits=2).err
    assert mulligan.json("show", failed) == before

    corrected = CHAIN.replace('body: "${{ input }}"', 'body: {quantity: "${{ -input.quantity }}"}')
    run = mulligan.json("resume", failed, "--workflow", mulligan.workflow(corrected, shop=""))

    assert run["outputs"] == {"result": {"quantity": 1}}
    assert run["revision"] != before["revision"]
    assert paths(shop) == ["/fetch", "/push", "/push"]


def test_a_deployed_workflow_resumes_on_the_revision_now_deployed(mulligan):
    def deploy(field):
        text = f"nodes: [{{id: pick, nodeSlug: set, config: {{value: '${{{{ input.{field} }}}}'}}}}]"
        return mulligan.json("deploy", mulligan.workflow(text))

    first = deploy("nmae")
    run = mulligan.json("run", mulligan.name, "--input", '{"name": "tea"}', exits=1)
    second = deploy("name")

    assert mulligan.json("resume", run["id"], "--same-revision", exits=1)["revision"] == first["revision"]
    resumed = mulligan.json("resume", run["id"])
    assert (resumed["revision"], resumed["outputs"]) == (second["revision"], {"pick": "tea"})
