"""The value of a draft's expression on a past run."""

import copy
import json

import pytest

from mulligan.client.filters import IncompleteFilter
from mulligan.client.remote import Text
from mulligan.core.errors import RefusedError
from mulligan.core.values import MASK
from mulligan.log.histories import Histories
from mulligan.runtime.secrets.sources import Secrets
from tests.compiler.definitions import definition, step
from tests.support.http_server import Reply
from tests.support.waiting import eventually

embedded_only = pytest.mark.parametrize("settings", ["embedded"], indirect=True)

TOKEN = "a-made-up-token"
ROWS = '{"rows": [{"sku": "A/1", "price": 19.90}, {"sku": "B 2"}, {"sku": "C3"}], "password": "open sesame"}'


class Past:
    """A run, and a draft that begins as its definition."""

    def __init__(self, client, text):
        self.client, self.draft = client, json.loads(text)

    @classmethod
    async def of(cls, client, text, given=None, wait=True):
        past = cls(client, text)
        past.run = (await client.runs.start(Text(text), given))["id"]
        if wait:
            await client.runs.wait(past.run)
        return past

    def node(self, name):
        return next(node for node in self.draft["nodes"] if node.get("id") == name)

    def add(self, node, source, port="out"):
        self.draft["nodes"].append(node)
        self.draft["edges"].append({"from": source, "port": port, "to": node["id"]})

    def rename(self, name, new):
        self.draft = json.loads(json.dumps(self.draft).replace(f'"{name}"', f'"{new}"'))

    async def ask(self, field, text, **options):
        """`field` is like `send.config.url`, or `.label` for one of the workflow."""
        name, *path = field.split(".")
        path = ["nodes", self.draft["nodes"].index(self.node(name)), *path] if name else path
        text = text if "${{" in text else f"${{{{ {text} }}}}"
        return await self.client.drafts.preview(Text(json.dumps(self.draft)), self.run, path, text, **options)

    async def value(self, field, text, **options):
        found = await self.ask(field, text, **options)
        assert (found["state"], found["message"], found["whole"]) == ("value", None, True)
        return json.loads(found["json"])

    async def why(self, state, field, text, **options):
        found = await self.ask(field, text, **options)
        assert (found["state"], found["json"]) == (state, None)
        return found["message"]


def get(name, url, **keys):
    return step(name, "http-request", {"url": url}, **keys)


@pytest.fixture
async def prices(client, server):
    """The first of three bundles succeeds, and the others are parked."""
    server.route("/rows", Reply(200, ROWS, {"Content-Type": "application/json"}))
    server.route("/prices/A%2F1", Reply(200, {"id": 7}))
    undo = {"nodeSlug": "set", "config": {"value": 1}}
    nodes = [
        get("read", "${{ vars.shop }}/rows"),
        step("each", "for-each", {"items": "${{ input.body.rows }}"}, label="${{ item.sku }}"),
        get("send", "${{ vars.shop }}/prices/${{ item.sku }}", onError="break", undo=undo),
        step("end"),
    ]
    text = definition(*nodes, edges="read>each each.item>send each.done>end", vars={"shop": server.url})
    return await Past.of(client, text, {"day": 1, "up": ".."})


async def test_a_field_is_evaluated_as_its_step_would(prices, server):
    assert await prices.ask("send.config.url", "/p/${{ item.sku }}") == {
        "state": "value",
        "json": '"/p/B%202"',
        "whole": True,
        "keys": [],
        "message": None,
        "where": "bundle B 2, which is parked",
    }
    assert await prices.value("send.config.body", "/p/${{ item.sku }}") == "/p/B 2"
    assert (await prices.ask("send.config.url", "nodes.read.body"))["keys"] == ["rows", "password"]
    assert (await prices.ask("each.config.items", "input.body.rows[0]"))["json"].endswith('"price": 19.90\n}')
    assert await prices.value("send.onError.output", "[error.status, index]") == [404, 1]
    assert await prices.value("send.undo.config.value", "[input.body.id, nodes.send.status]") == [7, 200]
    assert await prices.value("send.idempotencyKey", "${{ run.id }}-${{ index }}") == f"{prices.run}-1"
    assert await prices.value("each.label", "index") == "1"
    assert await prices.value(".label", "nodes.read.status") == "200"
    assert await prices.value(".settings.sequential", "input.day") == "1"
    assert await prices.value("end.config.value", "input.parked") == 2
    assert "sku" in await prices.why("error", "send.config.body", "item.price")
    assert "`item` has no value outside a loop" in await prices.why("error", "end.config.value", "item")
    assert "no filter 'uper'" in await prices.why("error", "end.config.value", "input | uper")
    assert await prices.why("error", "send.retry.jitter", "1") == "an expression cannot stand here"
    assert "'..'" in await prices.why("error", "send.config.url", "/p/${{ trigger.payload.up }}")


async def test_a_preview_follows_the_draft(prices, client, server):
    sent, events = len(server.requests()), (await client.runs.history(prices.run))["items"]
    last = (await client.incomplete.list(IncompleteFilter(run=prices.run)))["items"]
    last = next(each["id"] for each in last if each["bundle"] == [2])
    assert await prices.value("send.config.body", "item.sku", record=last) == "C3"

    prices.add(step("next"), "send")
    prices.add(step("sorry"), "send", "error")
    assert await prices.value("next.config.value", "input.body") == {"id": 7}
    assert "'send' fails" in await prices.why("unknown", "next.config.value", "input", record=last)
    prices.node("send")["onError"] = "route"
    assert await prices.value("sorry.config.value", "[error.status, item.sku]") == [404, "B 2"]

    prices.rename("send", "push")
    assert (await prices.ask("push.config.url", "item"))["where"] == "bundle B 2, which is parked"
    prices.rename("read", "fetch")
    assert await prices.value("push.config.body", "[nodes.fetch.status, index]", record=last) == [200, 2]

    prices.node("push")["config"]["url"] += "/changed"
    prices.node("each")["config"]["items"] = "${{ input.body.rows | reverse }}"
    found = await prices.ask("push.config.body", "${{ item.sku }} at ${{ index }}", record=last)
    assert (found["json"], found["where"]) == ('"C3 at 0"', "bundle C3, which is parked")
    message = await prices.why("unknown", "next.config.value", "input")
    assert message == "The replay of that run stops at 'push': the recorded run sent another request."
    prices.draft["vars"]["new"] = 5
    assert await prices.value("next.config.value", "[vars.new, run.workflow]") == [5, "w"]

    prices.draft["vars"]["shop"] += "/v2"
    assert "stops at 'fetch'" in await prices.why("unknown", "push.config.body", "item")
    assert (len(server.requests()), (await client.runs.history(prices.run))["items"]) == (sent, events)


@embedded_only
async def test_errors_stop_only_what_they_leave_unknown(prices):
    prices.node("send")["config"]["url"] = "${{ item. }}"
    prices.node("send")["retry"] = "often"
    prices.node("read")["colour"] = "red"
    prices.node("read")["undo"] = {"nodeSlug": "gone"}
    prices.node("end")["nodeSlug"] = "gone"
    prices.draft["nodes"].append({"config": 1})
    prices.draft["edges"].append({"from": "send", "to": "read"})
    del prices.draft["name"]
    assert await prices.value("send.config.url", "item.sku") == "B 2"
    assert "'send': an expression in its config" in await prices.why("unknown", "end.config.value", "input")
    prices.add(step("lost"), "nowhere")
    assert "edges that lead to it" in await prices.why("unknown", "lost.config.value", "input")
    assert "no incomplete execution" in await prices.why("unknown", "send.config.url", "item", record="zzz")
    assert "state" in await prices.why("unknown", "send.config.url", "state.cursor")
    found = await prices.client.drafts.preview(Text("nodes: ["), prices.run, ["label"], "${{ 1 }}")
    assert (found["state"], found["message"]) == ("unknown", "The draft cannot be read.")
    prices.draft["name"] = "other"
    for run, code in ((prices.run, "misfit"), ("zzz", "not-found")):
        prices.run = run
        with pytest.raises(RefusedError) as refusal:
            await prices.ask(".label", "1")
        assert refusal.value.code == code


async def test_the_answers_of_its_own_step_are_in_scope(client, server):
    server.route("/job", Reply(200, {"state": "done"}))
    server.route("/pages", Reply(200, {"more": None, "rows": [1]}))
    server.route("/orders", Reply(500))
    server.route("/found", Reply(200, {"has": True}))
    asking = {"nodeSlug": "http-request", "config": {"url": f"{server.url}/found"}, "afterSeconds": 0}
    order = {"method": "POST", "url": f"{server.url}/orders"}
    nodes = [
        step("first"),
        step("job", "poll", {"url": f"{server.url}/job", "until": "${{ response.body.state == 'done' }}"}),
        step("pages", "paginate", {"url": f"{server.url}/pages", "next": "${{ response.body.more }}"}),
        step(
            "order",
            "http-request",
            order,
            timeoutSeconds=2,
            reconcile=asking | {"found": "${{ result.body.has }}"},
        ),
    ]
    past = await Past.of(client, definition(*nodes, edges="first>job job>pages pages.done>order"))
    for value in (1, 2):  # as recorded, and then replayed
        past.node("first")["config"]["value"] = value
        draft = copy.deepcopy(past.draft)
        assert await past.value("pages.config.next", "/p/${{ response.body.rows[0] }}") == "/p/1"
        past.node("order")["reconcile"]["found"] = "${{ result. }}"
        assert await past.value("order.reconcile.output", "[result.body.has, nodes.first]") == [True, value]
        assert "neither" in await past.why("error", "order.reconcile.found", "result.status")
        past.node("job")["config"]["until"] = "${{ response. }}"
        assert await past.value("job.config.until", "response.body.state") is True
        assert (await past.ask("job.config.until", "response.body"))["keys"] == ["state"]
        assert "did not fail" in await past.why("unknown", "job.onError.output", "error.code")
        past.draft = draft


async def test_no_secret_is_read_and_nothing_is_stored(client, server, monkeypatch, tmp_path):
    monkeypatch.setenv("MULLIGAN_SECRET_SHOP", TOKEN)
    server.route("/echo", Reply(200, {"said": TOKEN, "password": "open sesame", "n": 1}))
    nodes = [
        step("get", "http-request", {"url": f"{server.url}/echo", "auth": {"bearer": "${{ secrets.SHOP }}"}}),
        step("use"),
    ]
    past = await Past.of(client, definition(*nodes, edges="get>use"))
    past.add(step("ask", "wait-for-signal", {"name": "yes", "maxWaitSeconds": 60}), "use")
    past.add(step("large", config={"value": "${{ range(50000) | list }}"}), "get")
    past.add(step("after"), "large")
    read = []
    monkeypatch.setattr(Secrets, "get", lambda self, name: read.append(name))
    store = await client._session.open()
    monkeypatch.setattr(type(store.payloads), "put", lambda *given: read.append(given))

    field = "use.config.value"
    assert await past.value(field, "Bearer ${{ secrets.SHOP }}") == f"Bearer {MASK}"
    assert await past.value(field, "secrets.NEVER_SET | b64encode") == MASK
    assert await past.value(field, "signal_url('yes')") == MASK
    assert await past.value(field, "input.body") == {"said": MASK, "password": MASK, "n": 1}
    assert await past.value(field, "input.body.n + 1") == 2
    assert await past.value("get.config.auth.bearer", "trigger.payload | string") == MASK
    for text in (f"secrets.SHOP == '{TOKEN}'", f"input.body.said == '{TOKEN}'", "secrets.SHOP | int"):
        assert "depends on a secret" in await past.why("unknown", field, text)
    found = await past.ask("after.config.value", "input")
    assert (found["json"][:13], len(found["json"]), found["whole"]) == ("[\n  0,\n  1,\n ", 4096, False)
    assert "limit" in await past.why("error", field, "'x' * 100000000")
    assert (
        len(
            (
                await past.ask(
                    field, "range(300) | map('string') | map('regex_search', '((.+))') | from_items"
                )
            )["keys"]
        )
        == 200
    )
    assert (read, len(server.requests())) == ([], 1)


async def test_of_a_run_at_work_only_the_past_is_known_and_of_an_erased_one_nothing(client):
    nodes = (
        step("first"),
        step("ask", "wait-for-signal", {"name": "yes", "maxWaitSeconds": 600}),
        step("late"),
    )
    text = definition(*nodes, edges="first>ask ask.timeout>late", settings={"erasable": True})
    past = await Past.of(client, text, wait=False)

    async def waits():
        return (await client.signals.list())["items"]

    await eventually(waits)
    for value in (1, 2):
        past.node("first")["config"]["value"] = value
        assert await past.value("ask.config.prompt", "input") == value
        assert "still at work" in await past.why("unknown", "late.config.value", "input")
    await client.signals.send(past.run, "yes")
    await client.runs.wait(past.run)
    assert await past.why("unknown", "late.config.value", "input") == "'late' is not reached in that run."
    assert await past.value("ask.config.prompt", "input") == 2
    await client.erasures.erase([past.run])
    assert await past.why("unknown", "ask.config.prompt", "input") == "That run has been erased."


@embedded_only
async def test_a_long_run_is_read_only_as_far_as_needed_and_only_once(client, monkeypatch):
    nodes = (
        step("each", "for-each", {"items": "${{ range(1500) }}"}),
        step("one", config={"value": "${{ item }}"}),
    )
    past = await Past.of(client, definition(*nodes, edges="each.item>one"))
    folded, apply = [], Histories._apply
    monkeypatch.setattr(Histories, "_apply", lambda *given: folded.append(1) or apply(*given))
    past.add(step("two"), "one")
    for field, most in (("one.config.value", 10), ("two.config.value", 1020)):
        folded.clear()
        assert await past.value(field, "input") == 0
        assert 0 < len(folded) < most
        folded.clear()
        past.node(field[:3])["config"]["value"] = "${{ input + 1 }}"
        assert (await past.value(field, "input + 1"), folded) == (1, [])
        past.node("one")["config"]["value"] = "${{ item }}"


@embedded_only
async def test_what_a_secret_decides_is_taken_from_the_run_or_else_unknown(client, monkeypatch):
    monkeypatch.setenv("MULLIGAN_SECRET_SHOP", TOKEN)
    is_live = "secrets.SHOP.startswith('a-made')"
    nodes = step("live", config={"value": f"${{{{ {is_live} }}}}"}), step("use")
    past = await Past.of(client, definition(*nodes, edges="live>use"))
    past.add(step("new"), "live")
    assert await past.value("new.config.value", "input") is True
    assert "a secret" in await past.why("unknown", "new.config.value", f"[{is_live}, secrets.SHOP]")
    past.node("live")["config"]["value"] = f"${{{{ not {is_live} }}}}"
    assert "a secret decides" in await past.why("unknown", "new.config.value", "input")
