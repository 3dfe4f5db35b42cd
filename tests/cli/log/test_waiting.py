"""What `run`, `wait` and `history` tell of a run that waits for a far side, or asks it."""

import json
import threading

from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.support.installations import SECRET

FEED = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: "${{ input }}", concurrency: 60}}
  - {id: push, nodeSlug: http-request, config: {url: "${{ vars.url }}?row=${{ item }}", method: PUT}}
edges:
  - {from: each, port: item, to: push}
"""
ROWS = json.dumps(list(range(60)))
CHARGE = """
nodes:
  - id: charge
    nodeSlug: http-request
    config: {url: "${{ vars.url }}", method: POST}
    reconcile:
      nodeSlug: http-request
      config: {url: "${{ vars.url }}?order=7", auth: {bearer: "${{ secrets.API_KEY }}"}}
      found: "${{ result.body | length > 0 }}"
      afterSeconds: 0.1
"""


def timed_lines(text):
    """Those that are no status line, whose number depends on how long the run takes."""
    return [line for line in text.splitlines() if line[:2].isdigit()]


def test_a_followed_run_says_once_that_it_waits_and_its_history_says_why_and_how_long(isolated, shop):
    mulligan, is_back = isolated, threading.Event()
    if mulligan.on_kafka:
        mulligan.serve()
    url = shop.route("/rows", lambda request: Reply(200 if is_back.is_set() else 503))
    running = mulligan.start("run", mulligan.workflow(FEED, url=url), "--input", ROWS, "--json")
    waits = f"The run waits for {shop.url}, which is unavailable."
    running.wait_for(waits)
    [run] = [each["id"] for each in mulligan.list("runs", "--workflow", mulligan.name)]
    eventually(lambda: any(event["probe"] for event in mulligan.events(run, "AttemptStarted")))
    joining = mulligan.start("wait", run)
    joining.wait_for(waits)
    running.wait_for(f"steps held for {shop.url}")
    shown = mulligan("show", run)
    assert "mulligan outages" in shown.err
    for told in (shown.out, mulligan("runs", "--workflow", mulligan.name).out, mulligan("steps", run).out):
        assert f"for {shop.url}, which is unavailable" in told
    is_back.set()

    for told in (running.finish().err, joining.finish().err):
        assert told.count(waits) == told.count(f"No step is held for {shop.url} any more") == 1
        assert len(timed_lines(told)) < 25
    assert "answered 503" in running.err
    history = mulligan("history", run).out
    for words in (f"is held, as {shop.url} is unavailable", "as a probe", "does not count", "was held for"):
        assert words in history
    assert mulligan.json("audit", "verify")["findings"] == []


def test_a_followed_run_says_that_its_child_waits_for_an_operator(served, shop):
    child = f"{served.name}-child"
    served("deploy", served.workflow(FEED, child, url=shop.route("/rows")))
    served("hold", shop.url)
    call = f"nodes: [{{id: call, nodeSlug: run-workflow, config: {{name: {child}, input: [1]}}}}]"
    running = served.start("run", served.workflow(call))
    running.wait_for(f"The run waits for {shop.url}, which is on hold. It goes on after `mulligan release`.")
    served("release", shop.url)
    told = running.finish().err
    assert told.index(f"No step is held for {shop.url} any more") < told.index("Run succeeded")


def test_a_followed_run_says_once_that_it_is_rate_limited(mulligan, shop):
    url = shop.route(
        "/rows", Reply(200), *[Reply(429, headers={"Retry-After": "1"}, delay_seconds=1)] * 45, Reply(200)
    )
    result = mulligan("run", mulligan.workflow(FEED, url=url), "--input", ROWS, "--json")
    assert result.err.count("The run waits for the far side of push, which is limiting the rate.") == 1
    assert result.err.count("answered 429") == 1
    assert len(timed_lines(result.err)) < 10
    assert mulligan("history", result.json()["id"]).out.count("only limiting the rate") == 45


def test_the_history_and_the_report_show_question_and_answer_and_no_secret(mulligan, shop):
    shop.route("POST /charges", Reply(504))
    url = shop.route("GET /charges", Reply(200, [{"charge": "ch_1", "key": SECRET}]))
    result = mulligan("run", mulligan.workflow(CHARGE, url=url), "--json")
    assert "the answer is yes" in result.err
    run = result.json()["id"]
    for told in (mulligan("history", run).out, mulligan("audit", "report", run, "--out", "-").out):
        assert told.index(f"{url}?order=7") < told.index("the answer is yes") < told.rindex("ch_1")
        assert SECRET not in told
