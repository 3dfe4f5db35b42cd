import asyncio
import sqlite3
import threading
from contextlib import closing

import asyncpg

from tests.support.api import TOKENS, Api

LOOP = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: [1, 2, 3, 4, 5]}}
  - {id: nap, nodeSlug: wait, config: {seconds: 0.05}}
edges:
  - {from: each, port: item, to: nap}
"""


def test_a_sound_log_verifies_against_checkpoints_as_they_are_kept(week):
    mulligan = week.mulligan
    text = mulligan("audit", "checkpoint").out
    kept = mulligan.folder / "kept.txt"
    kept.write_text(f"Monday\r\n{text}{mulligan('audit', 'checkpoint', '--json').out}", "utf-16")
    found = mulligan.json("audit", "verify", "--against", kept)
    assert (found["ok"], found["checkpoints"], found["payloads"] > 0) == (True, 2, True)
    assert "Verified" in mulligan("audit", "verify", "--against", text.strip()).out
    assert "no checkpoint" in mulligan("audit", "verify", "--against", "nowhere.txt", exits=2).err


def test_tampering_exits_with_1_and_names_the_event(plain):
    run = plain.json("run", plain.workflow("nodes: [{id: a, nodeSlug: set, config: {value: paid}}]"))["id"]
    with closing(sqlite3.connect(plain.folder / ".mulligan" / "log.sqlite")) as log, log:
        offset, data = log.execute(
            "SELECT position, data FROM events WHERE type = 'AttemptSucceeded'"
        ).fetchone()
        log.execute("UPDATE events SET data = ? WHERE position = ?", [data.replace(b"paid", b"owed"), offset])
    said = plain("audit", "verify", exits=1).out
    assert said.startswith(f"altered: Event 3 of run {run} ")
    assert f"at partition 0, offset {offset}" in said


def test_a_report_is_written_where_it_is_asked_for(week):
    written = week.mulligan.json("audit", "report", week.saved[:8], "--out", "reports/saved.html")
    page = (week.mulligan.folder / written["out"]).read_text()
    assert ("HTTP_503" in page, "/flaky" in page, "only-serve-has-this" in page) == (True, True, False)
    assert week.mulligan("audit", "report", week.slow).out == f"{week.slow}.html\n"


def test_dropping_the_projections_loses_nothing(week):
    mulligan = week.mulligan

    def everything():
        return mulligan.list("runs"), mulligan.list("steps", week.saved), mulligan.json("stats")

    async def drop_schema():
        connection = await asyncpg.connect(mulligan.settings["MULLIGAN_DATABASE"])
        await connection.execute(f"DROP SCHEMA {mulligan.settings['MULLIGAN_NAMESPACE']} CASCADE")
        await connection.close()

    before = everything()
    if mulligan.on_kafka:
        asyncio.run(drop_schema())
    else:
        (mulligan.folder / ".mulligan" / "projections.sqlite").unlink()
    assert mulligan.json("rebuild")["events"] == mulligan.json("audit", "verify")["events"]
    assert everything() == before


def test_verify_and_rebuild_are_right_while_serve_keeps_writing(isolated):
    api = Api(isolated.serve(**TOKENS))
    api.deploy(LOOP)
    started, enough = [], threading.Event()

    def keep_starting():
        while not enough.wait(0.1):
            started.append(api.post("runs", workflow=api.name)["id"])

    load = threading.Thread(target=keep_starting)
    load.start()
    try:
        first = isolated.json("audit", "verify")
        isolated("rebuild")
        second = isolated.json("audit", "verify", "--against", first["checkpoint"])
    finally:
        enough.set()
        load.join()
    assert second["events"] > first["events"] > 0
    assert {api.ended(run)["status"] for run in started} == {"succeeded"}
    assert len(api.runs()) == len(started)
    assert isolated.json("audit", "verify")["movedOn"] == 0
