"""The address that `signal_url` gives, as a far side, a mail scanner and a person use it."""

import gzip
import quopri
import re
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from mulligan.core.attempts import Wait
from mulligan.runtime.secrets.links import Links
from mulligan.runtime.secrets.scrubber import Scrubber
from tests.support.api import HOOK_SECRET, TOKENS, Api, problem
from tests.support.approvals import APPROVAL, PUBLIC_URL
from tests.support.command import Mulligan, eventually
from tests.support.http_server import Reply
from tests.support.installations import kafka_settings
from tests.support.workflows import HOOK

MAIL = """
nodes:
  - id: mail
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.shop }}/mail", body: {link: "${{ signal_url('approval') }}"}}
"""
MAILED = (
    MAIL
    + APPROVAL.removeprefix("\nnodes:\n")
    .replace("input.order", "trigger.payload.order")
    .replace("input.seconds", "trigger.payload.seconds")
    + "  - {from: mail, to: ask}\n"
)
CALLBACK = (
    MAIL
    + """
  - {id: ask, nodeSlug: wait-for-signal, config: {name: approval, maxWaitSeconds: 600}}
  - {id: check, nodeSlug: set, config: {value: "${{ input.data }}"}}
edges: [{from: mail, to: ask}, {from: ask, to: check}]
"""
)
BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


@pytest.fixture(scope="module", params=["embedded", "kafka"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    settings = kafka_settings(request.getfixturevalue("services"), folder) if request.param == "kafka" else {}
    with Mulligan(folder, **settings, **TOKENS, MULLIGAN_PUBLIC_URL=PUBLIC_URL) as command:
        yield command, command.serve()


@pytest.fixture
def api(server):
    api = Api(server[1])
    api.command = server[0]
    with api.http:
        yield api
    assert "Traceback" not in api.process.err


def mailed(api, shop, text=MAILED, reply=None, waiting=True, **payload):
    """A run, and the path of its link as a proxy that takes the prefix off would ask for it."""
    shop.route("/mail", reply or Reply())
    sent = len(shop.requests("/mail"))
    api.deploy(text, shop=shop.url)
    run = api.post("runs", workflow=api.name, input={"order": "A-1", **payload})["id"]
    [request] = eventually(lambda: shop.requests("/mail")[sent:])
    if waiting:
        eventually(lambda: api.events(run, "SignalAwaited"))
    assert request.json()["link"].startswith(f"{PUBLIC_URL}/hooks/-/signal/")
    return run, request.json()["link"].removeprefix(PUBLIC_URL)


def test_looking_changes_nothing_a_bad_choice_uses_nothing_up_and_the_first_answer_counts(api, shop):
    run, link = mailed(api, shop, order="<script>alert(1)</script>")
    seq = api.get(f"runs/{run}")["seq"]
    page = api.http.get(f"{link}?choice=approve")
    assert "Refund &lt;script&gt;alert(1)&lt;/script&gt;?" in page.text
    assert re.findall('action="(.*?)"', page.text) == ["?choice=approve", "?choice=reject"]
    assert not [each for each in ("<script", run, api.name, link[-30:]) if each in page.text]
    assert page.headers["content-security-policy"].startswith("default-src 'none'; style-src 'sha256-")
    private = {
        "cache-control": "no-store",
        "referrer-policy": "no-referrer",
        "x-robots-tag": "noindex, nofollow",
    }
    assert private.items() <= page.headers.items()
    head = api.http.head(link)
    assert (head.status_code, head.content) == (200, b"")

    assert "needs a choice; choose from approve, reject" in problem(api.http.post(link), 422, "bad-choice")
    assert "has no choice 'maybe'" in problem(api.http.post(f"{link}?choice=maybe"), 422, "bad-choice")
    problem(api.http.post(f"{link}?choice=approve&choice=reject"), 422, "bad-choice")
    broken = {"content": b"{", "headers": {"Content-Type": "application/json"}}
    problem(api.http.post(f"{link}?choice=approve", **broken), 400, "malformed")
    problem(api.http.post(f"{link}?choice=approve", content=bytes(11 * 2**20)), 413)
    problem(api.http.put(f"{link}?choice=approve"), 405)
    assert api.get(f"runs/{run}")["seq"] == seq

    answer = api.http.post(f"{link}?choice=approve", json={"amount": 12.5})
    assert (answer.status_code, answer.json()) == (200, {"status": "taken", "choice": "approve"})
    expected = {"pay": {"data": {"amount": 12.5}, "choice": "approve", "actor": "link"}}
    assert api.ended(run)["outputs"] == expected
    assert run not in problem(api.http.post(f"{link}?choice=reject"), 410, "gone")
    for closed in (api.http.get(link), api.http.post(f"{link}?choice=reject", headers=BROWSER)):
        assert (closed.status_code, "This link is closed" in closed.text) == (410, True)
    assert api.get(f"runs/{run}")["outputs"] == expected


@pytest.mark.parametrize(
    "address",
    [
        "/flows{}?choice=reject",
        "{}/?choice=reject",
        "{}?utm_source=mail&choice=reject&utm_term=%E9&mc_eid=",
        "{}&utm_source=mail?choice=reject",
    ],
)
def test_a_link_works_as_proxies_and_mail_systems_pass_it_on(api, shop, address):
    run, link = mailed(api, shop)
    assert "Refund A-1?" in api.http.get(address.format(link)).text
    assert "Your answer, reject, has been taken." in api.http.post(address.format(link), headers=BROWSER).text
    assert api.ended(run)["outputs"] == {"decline": {"data": None, "choice": "reject", "actor": "link"}}


def test_a_token_that_is_not_ours_is_not_found(api, shop):
    run, link = mailed(api, shop)
    changed = link[:-9] + ("a" if link[-9] != "a" else "b") + link[-8:]
    for path in (changed, link[:-8], link + "aaaaaaaa", "/hooks/-/signal/", "/hooks/-/signal/mgsl1ü"):
        problem(api.http.post(f"{path}?choice=approve"), 404, "not-found")
        assert api.http.get(path).status_code == 404
    assert not api.events(run, "SignalReceived")


def test_a_callback_that_comes_before_its_step_is_kept_and_read_as_a_webhook_is(api, shop):
    gate = Event()
    run, link = mailed(api, shop, CALLBACK, Reply(gate=gate), waiting=False)
    assert "has not come to this question yet" in api.http.get(link).text
    headers = {"Content-Encoding": "gzip", "Content-Type": "application/x-www-form-urlencoded"}
    form = gzip.compress(f"id=007&key={HOOK_SECRET}&long={'x' * 100_000}".encode())
    assert api.http.post(link, content=form, headers=headers).status_code == 200
    problem(api.http.post(link, json="again"), 410)
    assert api.http.get(link).status_code == 410
    gate.set()
    assert api.ended(run)["outputs"] == {"check": {"id": "007", "key": "[secret]", "long": "x" * 100_000}}


def test_of_many_answers_at_once_one_is_taken(api, shop):
    run, link = mailed(api, shop)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(api.http.post, [f"{link}?choice={c}" for c in ("approve", "reject") * 4]))
    assert sorted(each.status_code for each in answers) == [200] + [410] * 7
    [choice] = [each.json()["choice"] for each in answers if each.is_success]
    assert [output["choice"] for output in api.ended(run)["outputs"].values()] == [choice]


def test_a_signal_that_races_its_timeout_is_either_taken_or_refused(api, shop):
    def race(seconds):
        run = api.post("runs", workflow=api.name, input={"order": 1, "seconds": seconds})["id"]
        answer = api.request("POST", f"runs/{run}/signal", json={"name": "approval", "choice": "approve"})
        assert answer.status_code in (200, 409), answer.text
        assert list(api.ended(run)["outputs"]) == ["pay" if answer.is_success else "escalate"]
        assert len(api.events(run, "SignalReceived")) == answer.is_success
        return answer.is_success

    api.deploy(APPROVAL)
    with ThreadPoolExecutor(4) as pool:
        taken = list(pool.map(race, [0.0005 * 1.4**power for power in range(24)] + [600]))
    assert set(taken) == {True, False}


def test_a_timeout_a_cancel_and_a_resume_each_close_a_link(api, shop):
    run, link = mailed(api, shop, seconds=0.05)
    assert list(api.ended(run)["outputs"]) == ["escalate"]
    problem(api.http.post(f"{link}?choice=approve"), 410)

    run, link = mailed(api, shop)
    assert api.http.get(link).status_code == 200
    api.post(f"runs/{run}/cancel")
    assert api.http.get(link).status_code == 410
    api.post(f"runs/{run}/resume", **{"from": "mail"})
    eventually(lambda: api.get(f"runs/{run}")["signals"])
    problem(api.http.post(f"{link}?choice=approve"), 410)
    assert api.http.get(link).status_code == 410
    again = shop.requests("/mail")[-1].json()["link"].removeprefix(PUBLIC_URL)
    assert api.http.post(f"{again}?choice=reject").status_code == 200
    assert list(api.ended(run)["outputs"]) == ["decline"]


ECHOED = (
    MAIL
    + """
  - {id: fetch, nodeSlug: http-request, config: {url: "${{ vars.shop }}/job"}}
  - id: remind
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.shop }}/remind", body: "${{ input.body }}"}
  - id: ask
    nodeSlug: wait-for-signal
    config: {name: approval, maxWaitSeconds: 600}
edges: [{from: mail, to: fetch}, {from: fetch, to: remind}, {from: remind, to: ask}]
"""
)


def test_a_link_outlives_a_kill_and_neither_it_nor_its_key_is_anywhere_to_be_read(isolated, serve, shop):
    shop.route("/job", lambda request: Reply(body=shop.requests("/mail")[0].json()))
    shop.route("/remind", Reply())
    first = serve(isolated, MULLIGAN_PUBLIC_URL=PUBLIC_URL)
    run, link = mailed(first, shop, ECHOED, lambda request: Reply(body=request.json()))
    assert shop.requests("/remind")[0].json() == {"link": PUBLIC_URL + link}
    token = link.rpartition("/")[2]
    first.process.kill()

    api = serve(isolated, MULLIGAN_PUBLIC_URL=PUBLIC_URL)
    for path in (f"{link}?choice={token}", f"/hooks/signal/{token}", link.upper(), f"/api/v1/runs/{token}"):
        assert api.http.post(path).is_client_error
    seen = [api.http.get(link).text, str(api.get("waits"))]
    assert api.http.post(link, json={"callback": PUBLIC_URL + link}).status_code == 200
    assert api.ended(run)["outputs"]["ask"]["data"] == {"callback": f"{PUBLIC_URL}/hooks/-/signal/[secret]"}

    [key_file] = isolated.folder.rglob("signal-links")
    paths = (
        "export?format=jsonl",
        *(f"runs/{run}/{each}" for each in ("history", "steps", "report", "replay")),
    )
    answers = [api.request("GET", path) for path in paths]
    assert [each.status_code for each in answers] == [200] * len(paths)
    seen += [each.text for each in answers]
    seen += [first.process.err, api.process.err, api.process.out, str(api.metrics())]
    seen += [
        path.read_bytes().decode("latin-1")
        for path in isolated.folder.rglob("*")
        if path.is_file() and path != key_file
    ]
    assert "link refused" in api.process.err
    for secret in (token[5:30], key_file.read_text()):
        assert not [text[:200] for text in seen if secret in text.lower()]


def test_a_link_in_a_mail_that_comes_as_a_file_is_masked_and_the_file_is_sent_on_whole(api, shop):
    mail = f"Subject: Re: refund\r\n\r\n> {PUBLIC_URL}{mailed(api, shop)[1]}\r\n".encode()
    relay = "{method: PUT, url: '${{ vars.url }}', body: '${{ input.body }}'}"
    api.deploy(HOOK + f"nodes: [{{id: a, nodeSlug: http-request, config: {relay}}}]", url=shop.route("/a"))
    run = api.fire(content=mail, headers={"Content-Type": "message/rfc822"})
    assert api.ended(run)["status"] == "succeeded"
    history = api.request("GET", f"runs/{run}/history").text
    assert b64encode(mail).decode()[:40] in history
    assert b64encode(mail).decode() not in history
    assert shop.requests("/a")[0].body == mail


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_link_is_masked_wherever_a_mail_breaks_its_lines(line_end):
    links = Links(PUBLIC_URL, lambda: "key")
    url, scrubber = links.url(Wait("f" * 24, "approval", (), 1)), Scrubber(links=links)
    for indent in range(80):
        mail = quopri.encodestring(f"{'>' * indent} {url}\n".encode()).replace(b"\n", line_end)
        assert re.fullmatch(
            r">* \S*/signal/\[secret\]",
            quopri.decodestring(scrubber.text(mail.decode())).decode().strip("\r\n"),
        )
        before, _, after = scrubber.text(encoded := b64encode(mail).decode()).partition("[secret]")
        start = mail.index(b"/signal/" if b"/signal/" in mail else b"mgsl1")
        assert len(before) * 3 // 4 <= start + 12
        assert len(encoded) - len(after) >= (start + 40) * 4 // 3
    by_chance = b64encode(b"mgsl1" + bytes(range(200))).decode()
    assert scrubber.text(by_chance) == by_chance
