"""Only `serve` has the workflow's secret, so these replays show that they need none."""

IGNORING = ("timeoutSeconds: 4", "timeoutSeconds: 4\n    onError: ignore")


def test_a_run_is_shown_as_it_was_at_an_event(week):
    [retry] = week.mulligan.events(week.saved, "RetryScheduled")
    then = week.mulligan.json("replay", week.saved[:8], "--at", retry["seq"])
    assert (then["status"], then["event"], then["at"]) == ("running", retry, retry["at"])
    assert [(step["node"], step["bundle"], step["status"]) for step in then["steps"]] == [
        ("each", [], "running"),
        ("push", [0], "succeeded"),
        ("push", [1], "retrying"),
    ]
    assert "waits" in week.mulligan("replay", week.saved, "--at", retry["seq"]).out
    assert "events 1 to" in week.mulligan("replay", week.saved, "--at", 999, exits=2).err


def test_without_an_event_it_is_the_run_as_it_is(week):
    then, now = (week.mulligan.json(command, week.refused) for command in ("replay", "show"))
    shared = then.keys() & now.keys()
    assert shared >= {"status", "reason", "outputs", "handledErrors"}
    assert {key: then[key] for key in shared} == {key: now[key] for key in shared}


def test_a_fix_is_tried_on_past_runs_without_a_request_or_a_write(week):
    mulligan = week.mulligan
    before = len(week.shop.requests()), mulligan("audit", "checkpoint").out
    assert [trial["same"] for trial in mulligan.list("replay", "--with", week.feed)] == [True] * 3
    slow, refused = mulligan.list(
        "replay", "--with", week.changed(*IGNORING), "--status", "failed", "--since", "1h"
    )
    assert (slow["id"], slow["recordedStatus"], slow["status"]) == (week.slow, "failed", "succeeded")
    assert (refused["status"], refused["stopped"]["bundle"]) == (None, [1])
    assert "1 from failed to succeeded" in mulligan("replay", "--with", week.changed(*IGNORING)).err
    assert (len(week.shop.requests()), mulligan("audit", "checkpoint").out) == before


def test_a_changed_request_is_shown_and_stops_the_replay(week):
    changed = week.changed("/${{ item }}", "/v2/${{ item }}")
    result = week.mulligan("replay", week.refused, "--with", changed)
    assert '/gone" → "' in result.out
    assert "unknown (stopped at push[0])" in result.out
    assert "no recorded answer" in result.out
    assert "At that point the run is running, with 0 handled errors" in result.out
    assert "--assume-same-answers" in result.err
    assert (
        week.mulligan.json("replay", week.refused, "--with", changed, "--assume-same-answers")["status"]
        == "failed"
    )


def test_what_makes_no_sense_is_refused(week):
    other = week.changed(week.mulligan.name, "another")
    assert "workflow another" in week.mulligan("replay", week.saved, "--with", other, exits=2).err
    assert "--at" in week.mulligan("replay", week.saved, "--with", week.feed, "--at", 1, exits=2).err
    assert "--with" in week.mulligan("replay", exits=2).err
