import time
from datetime import datetime
from itertools import pairwise
from threading import Event

from tests.support.api import HOOK_SECRET, bearer
from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.support.workflows import ECHO, GUARDED, HOOK, NUMBERS, POST, SLEEP, STOP

CALL = "nodes: [{id: call, nodeSlug: run-workflow, config: {name: '${{ vars.child }}', input: 20}}]\n"


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def ticks(things):
    """The half-seconds for which runs or missed runs were scheduled."""
    return [
        round(seconds(each["scheduledAt"]) * 2) + n for each in things for n in range(each.get("count", 1))
    ]


def every_half_second(options):
    return f"triggers: [{{id: tick, type: schedule, everySeconds: 0.5, {options}}}]\n"


def assert_each_once(found):
    assert sorted(found) == list(range(min(found), max(found) + 1))


def test_every_tick_is_started_or_missed_once_across_a_kill_and_a_redeploy(isolated, serve):
    api, eager = serve(isolated), f"{isolated.name}-eager"
    api.deploy(every_half_second("overlap: allow") + ECHO)
    api.deploy(every_half_second("overlap: allow, catchUp: all") + ECHO, eager)
    eventually(lambda: len(api.runs()) >= 2)
    api.process.kill()
    time.sleep(6)  # longer than a firing may be late
    api = serve(isolated)
    eventually(api.missed)
    revision = api.deploy(every_half_second("overlap: allow") + ECHO, changed=True)["revision"]
    eventually(lambda: len(api.runs(revision=revision)) >= 2)
    for name in (api.name, eager):
        api.deploy(ECHO, name)
    missed = api.missed()
    assert {each["reason"] for each in missed} == {"downtime"}
    assert_each_once(ticks(api.runs()) + ticks(missed))
    assert_each_once(ticks(api.runs(eager)))
    assert api.items("missed", workflow=eager) == []
    assert api.post("missed/start", filter={"workflow": api.name})["firings"] == len(ticks(missed))
    assert_each_once(ticks(api.runs()))


def test_a_firing_during_the_last_run_is_missed_or_queued(api, shop):
    gate, patient = Event(), f"{api.name}-patient"
    url = shop.route("/slow", Reply(gate=gate))
    api.deploy(every_half_second("overlap: skip") + POST, url=url)
    api.deploy(every_half_second("overlap: queue") + POST, patient, url=url)
    eventually(lambda: len(api.missed()) >= 2 and len(api.runs(patient, status="queued")) >= 2)
    for name in (api.name, patient):
        api.deploy(ECHO, name)
    assert len(shop.wait_for(count=2)) == 2
    gate.set()
    assert {each["reason"] for each in api.missed()} == {"overlap"}
    assert_each_once(ticks(api.runs()) + ticks(api.missed()))
    queued = [api.ended(run["id"]) for run in api.runs(patient)]
    assert all(a["finishedAt"] <= b["startedAt"] for a, b in pairwise(queued))


def test_errors_in_a_row_deactivate_a_workflow_but_outages_and_bad_data_do_not(api, shop):
    statuses = [401, 200, 401, 503, 422, 401]
    url = shop.route("/orders", *map(Reply, statuses))
    api.deploy("settings: {maxConsecutiveErrors: 2}\n" + GUARDED + POST, url=url)
    standings = []
    for _ in statuses:
        last = api.ended(api.fire(headers=bearer(HOOK_SECRET)))
        workflow = api.get(f"workflows/{api.name}")
        standings.append((workflow["consecutiveErrors"], workflow["active"]))
    assert standings == [(1, True), (0, True), (1, True), (1, True), (1, True), (2, False)]
    assert workflow["deactivation"]["lastRun"] == last["id"]
    assert api.post(f"workflows/{api.name}/activate")["consecutiveErrors"] == 0


def test_a_run_with_other_variables_and_its_retry_leave_last_succeeded_at_alone(api):
    api.deploy(ECHO, env="live")
    live = api.command.json("run", api.name, "--var", "env=live")
    staging = api.command.json("run", api.name, "--var", "env=staging")
    assert api.command.json("retry", staging["id"])["status"] == "succeeded"
    assert api.get(f"workflows/{api.name}")["lastSucceededAt"] == live["startedAt"]


def test_each_kind_of_alert_starts_its_workflow_and_alerts_never_loop(api):
    alarm, echo = f"{api.name}-alarm", f"{api.name}-echo"
    triggers = f"""
    settings: {{maxConsecutiveErrors: 0}}
    triggers:
      - {{id: ended, type: run-ended, workflow: [{api.name}, {alarm}, {echo}], status: failed}}
      - {{id: missed, type: run-missed, workflow: {api.name}}}
      - {{id: off, type: workflow-deactivated, workflow: {api.name}}}
    {STOP}"""
    for name in (alarm, echo):
        api.deploy(triggers, name)
    api.deploy(HOOK + ECHO)
    api.ended(api.fire())
    api.deploy("settings: {maxConsecutiveErrors: 1}\n" + GUARDED + STOP)
    failed = api.ended(api.fire(headers=bearer(HOOK_SECRET)))["id"]
    api.fire(headers=bearer(HOOK_SECRET))
    eventually(lambda: all(len(api.runs(name, status="failed")) >= 3 for name in (alarm, echo)))
    payloads = {run["trigger"]: api.events(run["id"], "RunStarted")[0]["payload"] for run in api.runs(alarm)}
    assert (payloads["ended"]["run"], payloads["ended"]["reason"]["code"]) == (failed, "NO_STOCK")
    assert payloads["missed"]["id"] == api.missed()[0]["id"]
    assert (payloads["off"]["workflow"], payloads["off"]["run"]) == (api.name, failed)
    # A later alert has come through, so any that the alerts' own failures had raised would have too.
    api.fire(headers=bearer(HOOK_SECRET))
    eventually(lambda: all(len(api.runs(name, trigger="missed")) == 2 for name in (alarm, echo)))
    assert len(api.runs(alarm)) == len(api.runs(echo)) == 4


def test_sequential_runs_keep_their_order_and_wait_for_an_open_record(api):
    api.deploy("settings: {sequential: true}\n" + HOOK + NUMBERS.replace("input", "input.body"))
    runs = [api.fire([n]) for n in ("x", 2, 3, 4)]
    eventually(lambda: [run["status"] for run in api.runs()] == ["warning", "queued", "queued", "queued"])
    api.post("incomplete/resume", filter={"workflow": api.name}, edit={"item": 1})
    ended = [api.ended(run) for run in runs]
    assert {run["status"] for run in ended} == {"succeeded"}
    assert all(a["finishedAt"] <= b["startedAt"] for a, b in pairwise(ended))


def test_a_rate_limit_paces_a_node_across_runs(api, shop):
    paced = POST.replace("id: post,", "id: post, rateLimit: {perSecond: 4},")
    api.deploy(HOOK + paced, url=shop.route("/orders"))
    began_at = time.time()
    runs = [api.fire() for _ in range(6)]
    assert {api.ended(run)["status"] for run in runs} == {"succeeded"}
    starts = sorted(seconds(event["at"]) for run in runs for event in api.events(run, "AttemptStarted"))
    assert len(starts) == 6
    assert all(start >= began_at + turn / 4 - 0.01 for turn, start in enumerate(starts))


def test_a_child_run_gives_its_outputs_and_a_cancel_reaches_it(api):
    child = f"{api.name}-child"
    api.deploy(HOOK + CALL, child=child)
    assert api.ended(api.fire())["reason"]["code"] == "NOT_DEPLOYED"
    api.deploy(ECHO.replace("input", "input + 1"), child)
    assert api.ended(api.fire())["outputs"] == {"call": {"echo": 21}}
    api.deploy(SLEEP, child)
    parent = api.fire()
    [sleeping] = eventually(lambda: api.runs(child, status="running"))
    assert sleeping["parent"] == parent
    assert api.post(f"runs/{parent}/cancel")["status"] == "cancelled"
    assert api.ended(sleeping["id"])["status"] == "cancelled"


def test_a_parent_keeps_its_one_child_across_a_kill(isolated, serve, shop):
    api, child = serve(isolated), f"{isolated.name}-child"
    url = shop.route("/stock", Reply(gate=Event()), Reply(200, 5))
    api.deploy("nodes: [{id: ask, nodeSlug: http-request, config: {url: '${{ vars.url }}'}}]", child, url=url)
    api.deploy(HOOK + CALL, child=child)
    parent = api.fire()
    shop.wait_for()
    api.process.kill()
    api = serve(isolated)
    assert api.ended(parent)["outputs"]["call"]["ask"]["body"] == 5
    [only] = api.runs(child)
    assert len(api.events(only["id"], "AttemptLost")) == 1
    assert api.events(parent, "AttemptLost") == []
