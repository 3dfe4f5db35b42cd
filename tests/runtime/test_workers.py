import asyncio
import sys
from contextlib import suppress

import psutil
import pytest

from mulligan.nodes import Context, node
from tests.runtime.sample_nodes import Anything, work
from tests.support.nodes import NodeBench, run_node
from tests.support.waiting import eventually


def gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


async def hanging(path):
    await eventually(path.exists)
    pids = list(map(int, path.read_text().split()))
    assert not any(map(gone, pids))
    return pids


async def test_a_worker_has_the_whole_context():
    async with NodeBench(nodes=[work]) as bench:
        result = await bench.run("test:work", {"value": "describe"}, "in", key="k", attempt=2)
        assert (result.port, result.output) == ("other", {"count": 2, "names": ["in", "k"]})
        rows = (await bench.run("for-each", {"items": "${{ input }}"}, ["x" * 1000] * 5000)).items
        result = await bench.run("test:work", {"value": "double"}, {"rows": rows})
        assert list(result.output["rows"]) == ["x" * 2000] * 5000
        result = await bench.run("test:work", {"value": "refuse"})
        assert (result.error.message, result.error.effect) == ("[secret] is too fast", "none")
        assert result.outcome.retry_after_seconds == 3


async def test_a_workers_failure_says_whether_the_far_side_was_unavailable():
    async with NodeBench(nodes=[work]) as bench:
        results = [await bench.run("test:work", {"value": {"status": status}}) for status in (500, 503)]
    assert [(each.error.status, each.error.unavailable) for each in results] == [(500, False), (503, True)]


async def test_workers_are_reused_and_ended_with_the_runner(capfd):
    async with NodeBench(nodes=[work]) as bench:
        results = [await bench.run("test:work", {"value": each}) for each in ("nap", "pid")]
    (pid,) = {result.output for result in results}
    assert gone(pid)
    assert capfd.readouterr() == ("", "noise\n")


async def test_a_worker_that_exits_fails_that_attempt_alone():
    async with NodeBench(nodes=[work]) as bench:
        assert (await bench.run("test:work", {"value": "exit"})).error.message == "SystemExit: 3"
        error = (await bench.run("test:work", {"value": "crash"})).error
        assert (error.kind, error.effect) == ("unexpected", "unknown")
        assert "status 7" in error.message
        assert (await bench.run("test:work", {"value": 1})).output == 1


async def test_cancelling_kills_the_worker_and_its_children(tmp_path):
    async with NodeBench(nodes=[work]) as bench:
        attempt = asyncio.create_task(bench.run("test:work", {"value": {"hang": str(tmp_path / "pids")}}))
        pids = await hanging(tmp_path / "pids")
        attempt.cancel()
        with pytest.raises(asyncio.CancelledError):
            await attempt
        await eventually(lambda: all(map(gone, pids)))


async def test_a_worker_dies_with_an_engine_that_is_killed(tmp_path, pytestconfig):
    program = (
        "import sys, uvloop; from tests.support.nodes import run_node;"
        "from tests.runtime.sample_nodes import work;"
        "uvloop.run(run_node('test:work', {'value': {'hang': sys.argv[1]}}, nodes=[work]))"
    )
    engine = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, tmp_path / "pids", cwd=pytestconfig.rootpath
    )
    try:
        pids = await hanging(tmp_path / "pids")
    finally:
        engine.kill()
        await engine.wait()
    await eventually(lambda: all(map(gone, pids)))


async def test_a_node_that_no_worker_can_import_is_a_config_failure():
    @node("test:local")
    def local(config: Anything, context: Context):
        return 1

    error = (await run_node("test:local", nodes=[local])).error
    assert (error.kind, error.effect) == ("config", "none")
    assert "top level" in error.message
