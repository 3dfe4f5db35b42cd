"""`outages`, `connections`, `hold` and `release`."""

import json

from tests.support.command import eventually
from tests.support.http_server import Reply

FEED = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: [1, 2, 3, 4, 5, 6], concurrency: 6}}
  - id: put
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.url }}", body: "${{ item }}"}
    retry: {backoffSeconds: 0}
edges: [{from: each, port: item, to: put}]
"""


def deploy_connections(mulligan, **settings):
    (path := mulligan.folder / "connections.json").write_text(json.dumps({"connections": settings}))
    mulligan("deploy", path)


def held_run(mulligan):
    return eventually(lambda: mulligan.list("runs", "--held", "--workflow", mulligan.name), "a held run")[0]


def test_a_run_in_another_process_is_held_and_released(mulligan, shop):
    url = shop.route("/rows")
    assert mulligan.json("hold", url, "--reason", "new disks")["name"] == shop.url
    running = mulligan.start("run", mulligan.workflow(FEED, url=url), "--json")
    run = held_run(mulligan)["id"]
    assert shop.url in mulligan("show", run).out
    assert {step["attempts"] for step in mulligan.list("steps", run, "--status", "held")} == {0}
    [row] = [line for line in mulligan("connections").out.splitlines() if shop.url in line]
    assert row.split()[2] == "held"
    assert row.endswith(": new disks")
    assert "was held already" in mulligan("hold", shop.url).err
    assert not shop.requests()

    assert mulligan.json("release", shop.url)["state"] == "ok"
    assert (running.finish().json()["status"], len(shop.requests())) == ("succeeded", 6)
    assert f"{shop.url} was not held" in mulligan("release", shop.url).err


def test_a_hold_stops_a_run_that_is_under_way_in_another_process(mulligan, shop):
    url = shop.route("/rows", Reply(delay_seconds=0.05))
    endless = FEED.replace("[1, 2, 3, 4, 5, 6], concurrency: 6", f"{list(range(3000))}, concurrency: 1")
    running = mulligan.start("run", mulligan.workflow(endless, url=url))
    shop.wait_for()
    mulligan("hold", shop.url)
    sent = len(shop.requests())
    run = held_run(mulligan)["id"]
    assert len(shop.requests()) <= sent + 1, "but for the one in flight"
    mulligan("cancel", run, exits=4)
    running.finish(4)
    assert mulligan.json("release", shop.url)["held"] == 0


def test_an_outage_is_listed_with_what_it_holds(mulligan, shop):
    url = shop.route("/rows", Reply(503))
    running = mulligan.start("run", mulligan.workflow(FEED, url=url))

    def outages(*filters):
        return mulligan.list("outages", "--far-side", url, *filters)

    [outage] = eventually(lambda: [each for each in outages() if each["held"] == 6], "six held steps")
    assert (outage["farSide"], outage["endedAt"], outages("--status", "ended")) == (shop.url, None, [])
    header, row = mulligan("outages", "--workflow", mulligan.name).out.splitlines()
    assert header.split()[:4] == ["OUTAGE", "FAR", "SIDE", "STATUS"]
    assert row.split()[:3] + row.split()[-3:] == [
        outage["id"],
        shop.url,
        "open",
        "6",
        "6",
        f"{mulligan.name}/put",
    ]
    assert outage["id"] in [each["outage"] for each in tail_of(mulligan)]

    shop.route("/rows")
    mulligan("release", shop.url)
    running.finish()
    assert [(each["held"], each["heldInAll"]) for each in outages()] == [(0, 6)]


def tail_of(mulligan):
    return mulligan.list("tail", "--from-start", "--no-follow", "--type", "OutageBegan")


def test_a_connection_stays_held_while_its_origin_is(plain):
    deploy_connections(
        plain, shop={"url": "https://shop.example/api", "rateLimit": {"perSecond": 10}, "concurrency": 4}
    )
    row = plain("connections").out.splitlines()[1].split()
    assert row[:1] + row[2:] == [
        "shop",
        "https://shop.example/api",
        "ok",
        "10/s",
        "10/s,",
        "4",
        "at",
        "once",
        "0",
    ]
    plain("hold", "HTTPS://Shop.Example:443/")
    result = plain("release", "shop", "--json")
    assert (result.json()["state"], result.json()["changed"]) == ("held", False)
    assert "mulligan release https://shop.example" in plain("release", "shop").err
    assert "did you mean 'shop'?" in plain("hold", "shpo", exits=2).err
    assert "in the meantime" in plain("release", "https://shop.example@1", exits=2).err


def test_only_a_hold_on_an_origin_makes_a_store(plain):
    assert "No outages" in plain("outages").err
    assert "No connection is deployed" in plain("connections").err
    assert "was not held" in plain("release", "https://shop.example").err
    assert "begins with its scheme" in plain("hold", "shop", exits=2).err
    assert "no status of an outage" in plain("outages", "--status", "closed", exits=2).err
    assert not list(plain.folder.iterdir())
    assert "No step has been answered by https://shop.example" in plain("hold", "https://shop.example").err
    assert [each["state"] for each in plain.list("connections")] == ["held"]


def test_a_record_shows_what_was_asked_about_its_attempt(plain, shop):
    text = """
    nodes:
      - id: pay
        nodeSlug: http-request
        config: {method: POST, url: "${{ vars.shop }}/pay"}
        onError: break
        reconcile:
          nodeSlug: http-request
          config: {url: "${{ vars.shop }}/charges"}
          found: "${{ result.body }}"
          afterSeconds: 0.01
    """
    shop.route("/pay", Reply(500))
    shop.route("/charges", Reply(200, False), Reply(403))
    plain("run", plain.workflow(text, shop=shop.url), exits=3)
    [record] = plain.list("incomplete", "list")
    asked = [
        line for line in plain("incomplete", "show", record["id"]).out.splitlines() if "asked whether" in line
    ]
    assert [asked[0].endswith(": no"), "403" in asked[1]] == [True, True]
