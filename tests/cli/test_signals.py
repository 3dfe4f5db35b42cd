"""Signals, state and turns from the command line."""

import json
import shlex
from threading import Event

from tests.support.approvals import APPROVAL, BY_KEY, CURSOR, IN_A_LOOP
from tests.support.command import eventually
from tests.support.http_server import Reply


def waits_of(mulligan, run, count=1):
    def look():
        found = mulligan.list("signals", "--run", run)
        return found if len(found) == count else None

    return eventually(look)


def started(mulligan, workflow, payload=None):
    return mulligan.json("run", workflow, "--input", json.dumps(payload), "--detach")["id"]


def test_a_followed_run_says_how_to_answer_it_and_takes_the_signal_from_another_command(mulligan):
    following = mulligan.start("run", mulligan.workflow(APPROVAL), "--input", '{"order": "A-1"}', "--json")
    following.wait_for("--choice CHOICE")
    assert "ask waits for the signal approval (approve or reject)" in following.err
    command = following.err.partition("Choose approve or reject: mulligan ")[2].splitlines()[0]
    _, run, *_ = arguments = shlex.split(command.replace("CHOICE", "approve"))

    shown = mulligan("show", run)
    assert "Waits for  the signal approval until 20" in shown.out
    assert command in shown.err
    assert "waits for the signal approval" in mulligan("runs", "--workflow", mulligan.name).out
    assert "approve, reject" in (listed := mulligan("signals", "--workflow", mulligan.name).out)
    assert "Refund A-1?" in listed
    for wrong, words in (
        (["approvel"], "did you mean 'approval'"),
        (["approval"], "needs a choice; choose from approve, reject"),
        (["approval", "--choice", "approve", "--data", "{"], "--data is not valid JSON"),
        (["approval", "--choice", "approve", "--bundle", "x"], "A bundle is a position from 0"),
        (["approval", "--choice", "approve", "--bundle", "0"], "is in no loop"),
    ):
        assert words in mulligan("signal", run, *wrong, exits=2).err

    assert "The signal is taken." in mulligan(*arguments, "--data", '{"n": 1}', "--reason", "a regular").err
    [output] = following.finish().json()["outputs"].values()
    assert (output["data"], output["choice"]) == ({"n": 1}, "approve")
    assert f"with the choice approve by {output['actor']}: a regular" in mulligan("history", run).out
    assert "comes too late" in mulligan(*arguments, exits=2).err
    assert "No step waits for a signal." in mulligan("signals", "--run", run).err


def test_with_no_process_a_signal_is_kept_and_no_step_is_executed(plain):
    path = plain.workflow(APPROVAL)
    early = started(plain, path, {"order": 1})
    following = plain.start("run", path, "--input", '{"order": 2}')
    following.wait_for("--choice CHOICE")
    following.kill()
    [wait] = plain.list("signals")
    for run in (early, wait["run"]):
        sent = plain("signal", run, "approval", "--choice", "reject", "--json")
        assert (sent.json()["status"], "No `mulligan serve` is running" in sent.err) == ("running", True)
        assert not plain.list("steps", run, "--node", "decline", "--status", "succeeded")
        assert list(plain.json("wait", run)["outputs"]) == ["decline"]


def test_in_a_loop_each_bundle_takes_its_own_signal(served):
    run = started(served, served.workflow(IN_A_LOOP.replace("AT_ONCE", "2")))
    assert sorted(wait["labels"] for wait in waits_of(served, run, 2)) == [["A"], ["B"]]
    assert "the signal packed in 2 steps" in served("show", run).out
    assert "name the bundle" in served("signal", run, "packed", exits=2).err
    served("signal", run, "packed", "--bundle", "1", "--data", '"second"')
    served("signal", run, "packed", "--data", '"first"')
    served("wait", run)
    assert [step["output"]["data"] for step in served.list("steps", run, "--node", "ask")] == [
        "first",
        "second",
    ]


def test_two_operators_who_saw_one_wait_do_not_answer_the_next_bundle_too(served):
    run = started(served, served.workflow(IN_A_LOOP.replace("AT_ONCE", "1")))
    [wait] = waits_of(served, run)
    both = [served.start("signal", f"{run}@{wait['seq']}", "packed") for _ in range(2)]
    results = sorted((each.finish(None) for each in both), key=lambda result: result.status)
    assert [each.status for each in results] == [0, 2]
    assert "the wait for 'packed' has ended in the meantime" in results[1].err
    assert waits_of(served, run)[0]["bundle"] == [1]


def test_state_is_shown_and_changed_and_what_an_earlier_run_sets_is_dropped(served):
    name = served.name
    assert "No workflow" in served("state", name, exits=2).err
    served("deploy", served.workflow(CURSOR))
    assert "is empty" in served("state", name).err
    overtaken = started(served, name)
    waits_of(served, overtaken)
    changed = served.json("state", name, "--set", "cursor=40", "--set", 'note="a=b"', "--reason", "backfill")
    assert changed["values"] == {"cursor": 40, "note": "a=b"}
    for run in (overtaken, None):
        served("signal", run := run or started(served, name), "go")
        served("wait", run)
    eventually(lambda: served.json("state", name)["values"]["cursor"] == 41)
    assert "has been written" in served("state", f"{name}@{changed['seq']}", "--set", "cursor=0", exits=2).err

    lines = [line.split() for line in served("state", name, "--unset", "note").out.splitlines()]
    assert lines[0] == ["cursor", "41"]
    assert [line[2:5] for line in lines[4:6]] == [["set", "cursor", "41"], ["dropped", "cursor", "1"]]
    assert (lines[3][2:4], lines[5][-1], lines[6][-1]) == (["unset", "note"], overtaken, "backfill")
    for wrong, words in (
        (["--set", "cursor"], "--set takes NAME=JSON"),
        (["--set", "since=2025-03-01"], """A text needs its quotes, as in --set 'since="text"'"""),
        (["--set", "a=1", "--set", "a=2"], "twice"),
        (["--set", "a=1", "--unset", "a"], "twice"),
        (["--unset", "curser"], "has no state.curser"),
        (["--reason", "why"], "goes with --set"),
    ):
        assert words in served("state", name, *wrong, exits=2).err
    assert served.json("state", name)["values"] == {"cursor": 41}


def test_a_cursor_can_be_set_for_a_file_that_has_only_been_run(mulligan):
    path = mulligan.workflow(
        """nodes: [{id: a, nodeSlug: set, config: {value: "${{ state.n | default(0) }}"}}]"""
    )
    assert mulligan.json("run", path)["outputs"] == {"a": 0}
    mulligan("state", mulligan.name, "--set", "n=7")
    assert mulligan.json("run", path)["outputs"] == {"a": 7}


def test_a_queued_run_says_which_run_it_waits_for(served):
    served("deploy", served.workflow(BY_KEY))
    first = started(served, served.name, {"order": 7})
    waits_of(served, first)
    following = served.start("run", served.name, "--input", '{"order": "7"}', "--json")
    following.wait_for(f"The run waits for run {first}, which has the same key '7'.")
    served("signal", first, "go", "--data", '"x"')
    following.wait_for("and has an incomplete execution")

    [second] = served.list("runs", "--workflow", served.name, "--status", "queued")
    assert second["queuedFor"] == {"why": "key", "run": first, "key": "7", "parked": True}
    assert f"waits for run {first}" in served("runs", "--workflow", served.name).out
    assert f"incomplete list --run {first[:12]}" in served("show", second["id"]).err
    served("incomplete", "discard", "--all", "--run", first)
    served("signal", second["id"], "go", "--data", "2")
    assert following.finish().json()["outputs"] == {"book": 2}


def test_with_no_key_a_sequential_run_waits_for_the_one_before_it(served):
    served("deploy", served.workflow("settings: {sequential: true}" + APPROVAL))
    first, second = (started(served, served.name, {"order": order}) for order in (1, 2))
    eventually(lambda: f"run {first}, which came before it" in served("show", second).out)
    for run in (second, first):
        served("signal", run, "approval", "--choice", "approve")
    assert list(served.json("wait", second)["outputs"]) == ["pay"]


def test_a_run_over_the_cap_waits_for_a_place(served, shop):
    url = shop.route("/", Reply(gate=(gate := Event())))
    text = """
    settings: {concurrency: 1}
    nodes: [{id: a, nodeSlug: http-request, config: {url: "${{ vars.url }}"}}]
    """
    served("deploy", served.workflow(text, url=url))
    _, second = (started(served, served.name) for _ in range(2))
    eventually(lambda: "a place under the workflow's concurrency" in served("show", second).out)
    gate.set()
    assert served.json("wait", second)["queuedFor"] is None


def test_a_run_with_no_key_fails_with_a_reason_that_every_command_shows(served):
    served("deploy", served.workflow(BY_KEY))
    failed = served("run", served.name, "--input", '{"id": 1}', exits=1)
    [run] = served.list("runs", "--workflow", served.name)
    assert (run["reason"]["kind"], run["reason"]["node"]) == ("data", None)
    texts = [failed.out, failed.err]
    texts += [served(command, run["id"]).out for command in ("show", "history", "replay")]
    texts += [served(command, "--workflow", served.name).out for command in ("runs", "stats")]
    for text in texts[:-1]:
        assert run["reason"]["message"][:30] in text
    assert not [text for text in texts if "None" in text]
    served("audit", "report", run["id"])
    assert f"resume {run['id'][:12]} --workflow FILE" in failed.err
    corrected = served.workflow(BY_KEY.replace("payload.order", "payload.id"))
    served("resume", run["id"], "--workflow", corrected, "--detach")
    waits_of(served, run["id"])
