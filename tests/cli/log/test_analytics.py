import json
import subprocess
import sys

import duckdb
import pytest

from tests.support.command import EXECUTABLE, ROOT, eventually

COUNTS = ("workflow", "node", "attempts", "succeeded", "failed", "timeouts", "lost", "cancelled", "retries")
QUERY = """
SELECT workflow, node,
    count(*) FILTER (type LIKE 'Attempt%' AND durationSeconds IS NOT NULL),
    count(*) FILTER (type = 'AttemptSucceeded'),
    count(*) FILTER (type = 'AttemptFailed'),
    count(*) FILTER (type = 'AttemptTimedOut'),
    count(*) FILTER (type = 'AttemptLost'),
    count(*) FILTER (type = 'AttemptCancelled'),
    count(*) FILTER (type = 'RetryScheduled')
FROM read_parquet(?) WHERE node IS NOT NULL GROUP BY ALL ORDER BY ALL
"""


def counts(nodes):
    return [tuple(node[name] for name in COUNTS) for node in nodes]


def test_stats_sum_up_the_runs(week):
    stats = week.mulligan.json("stats")
    [workflow], push = stats["workflows"], stats["nodes"][1]
    assert (workflow["runs"], workflow["failed"], workflow["failureRate"]) == (3, 2, pytest.approx(2 / 3))
    assert counts([push]) == [(week.mulligan.name, "push", 6, 2, 3, 1, 0, 0, 2)]
    assert (push["retriesHelped"], push["backoffSeconds"]) == (1, pytest.approx(0.105, abs=0.0051))
    assert {cause["code"] for cause in stats["causes"]} == {"HTTP_503", "HTTP_404", "HTTP_500", "TIMEOUT"}
    assert "66.7 %" in week.mulligan("stats").out
    assert week.mulligan.json("stats", "--until", "1d") == {"workflows": [], "nodes": [], "causes": []}


def test_duckdb_gets_the_counts_of_stats_from_the_export(week):
    week.mulligan("export", "--format", "parquet", "--out", "events")
    assert "up to date" in week.mulligan("export", "--out", "events").out
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    rows = database.execute(QUERY, [f"{week.mulligan.folder}/events/*/*.parquet"]).fetchall()
    assert rows == counts(week.mulligan.json("stats")["nodes"])


def test_a_consumer_with_nothing_of_mulligan_gets_the_counts_of_stats(week_on_kafka):
    week = week_on_kafka
    settings, script = week.mulligan.settings, ROOT / "examples/consumer/count_attempts.py"
    barred = f"import sys; sys.modules['mulligan'] = None; exec({script.read_text()!r})"
    arguments = settings["MULLIGAN_KAFKA"], f"{settings['MULLIGAN_NAMESPACE']}.events", ROOT / "schemas"
    printed = subprocess.check_output([sys.executable, "-c", barred, *arguments], text=True, timeout=90)
    assert counts(map(json.loads, printed.splitlines())) == counts(week.mulligan.json("stats")["nodes"])


def test_json_lines_hold_the_events_of_the_history(week):
    added = week.mulligan.json("export", "--format", "jsonl", "--out", "lines")
    texts = [(week.mulligan.folder / "lines" / name).read_text() for name in added["files"]]
    rows = [row for row in map(json.loads, "".join(texts).splitlines()) if row["run"] == week.slow]
    assert [{**row, "partition": 0, "offset": 0} for row in rows] == [
        {**event, "partition": 0, "offset": 0} for event in week.mulligan.events(week.slow)
    ]
    assert "no format" in week.mulligan("export", "--format", "csv", "--out", "lines", exits=2).err


def test_tail_filters(week):
    def tail(*filters):
        return [
            (event["run"], event["type"]) for event in week.mulligan.list("tail", "--no-follow", *filters)
        ]

    assert tail("--type", "AttemptTimedOut,RetryScheduled", "--run", week.slow[:8]) == [
        (week.slow, "AttemptTimedOut"),
        (week.slow, "RetryScheduled"),
    ]
    assert tail("--node", "each", "--limit", 1) == [(week.saved, "AttemptStarted")]
    assert tail("--workflow", "another") == []
    assert "no event type" in week.mulligan("tail", "--type", "Oops", exits=2).err


def test_tail_begins_with_what_happens_next(mulligan):
    flow = mulligan.workflow("nodes: [{id: a, nodeSlug: set, config: {value: 1}}]")
    earlier = mulligan.json("run", flow)["id"]
    tail = mulligan.start(
        "tail", "--workflow", mulligan.name, "--type", "RunFinished", "--limit", 1, "--json"
    )
    eventually(lambda: mulligan("run", flow) and not tail.alive, "tail to print an event")
    assert tail.finish().json()["run"] != earlier


def test_tail_is_quiet_when_its_reader_has_gone(week):
    options = {"cwd": week.mulligan.folder, "env": week.mulligan.environment()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([EXECUTABLE, "tail", "--from-start"], **options, **pipes) as tail:
        tail.stdout.close()
        assert (tail.stderr.read(), tail.wait(60)) == (b"", 141)
