"""Nothing is sent after an attempt's deadline, wherever a freeze finds it."""

import asyncio
import signal
import sys
import threading

import asyncpg
import asyncssh
import psutil
import pytest
from aiosmtplib.protocol import SMTPProtocol

from mulligan.core.attempts import TOO_LATE, Emit, TimedOut
from mulligan.core.clock import SECOND
from mulligan.log.clock import wall_clock
from tests.runtime.sample_nodes import answering, blocking_call, work
from tests.support.far_sides import other, server
from tests.support.http_server import Reply
from tests.support.nodes import NodeBench
from tests.support.sftp_server import SftpServer
from tests.support.smtp_server import SmtpServer
from tests.support.waiting import eventually

__all__ = ["other", "server"]

DEADLINE = 100 * SECOND


class Clock:
    """It stands still, until it jumps to the deadline."""

    jumped = False

    def jump(self, passed_on=None):
        self.jumped = True
        return passed_on

    def __call__(self):
        return DEADLINE if self.jumped else 0


async def attempt(clock, slug, config=None, nodes=()):
    async with NodeBench(nodes=nodes, clock=clock) as bench:
        prepared = await bench.runner.prepare(bench.task(slug, config))
        prepared.hold_to(DEADLINE)
        return await bench.runner.execute(prepared, None)


async def test_an_attempt_that_is_come_to_late_does_not_run():
    clock, done = Clock(), []
    clock.jump()
    assert await attempt(clock, "test:answer", nodes=[answering(lambda *_: done.append("sent"))]) == TOO_LATE
    assert done == []


async def test_a_node_that_wakes_late_is_stopped_and_may_clean_up():
    clock, done = Clock(), []

    async def body(config, context):
        try:
            asyncio.get_running_loop().call_soon(clock.jump)
            await asyncio.sleep(0.01)
            done.append("sent")
        finally:
            await asyncio.sleep(0)
            done.append("cleaned up")

    assert await attempt(clock, "test:answer", nodes=[answering(body)]) == TimedOut()
    assert done == ["cleaned up"]


async def test_a_nodes_own_timeout_does_not_let_it_go_on_late():
    clock, done = Clock(), []

    async def body(config, context):
        clock.jump()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.Future(), 0)
        await asyncio.sleep(0)
        done.append("sent")

    assert await attempt(clock, "test:answer", nodes=[answering(body)]) == TimedOut()
    assert done == []


async def test_an_attempt_that_is_not_strict_may_wait_for_its_whole_timeout():
    clock = Clock()

    async def body(config, context):
        clock.jump()
        await asyncio.sleep(0)
        return context.overdue

    async with NodeBench(nodes=[answering(body)], clock=lambda: clock() // 100) as bench:
        prepared = await bench.runner.prepare(bench.task("test:answer"))
        prepared.hold_to(DEADLINE // 100, strict=False)
        assert (await bench.runner.execute(prepared, None)).output.json == "true"


async def test_a_request_is_not_written_after_a_freeze_while_it_connects(server, monkeypatch):
    clock, loop = Clock(), asyncio.get_running_loop()
    connect = loop.create_connection

    async def connect_and_freeze(*arguments, **options):
        return clock.jump(await connect(*arguments, **options))

    monkeypatch.setattr(loop, "create_connection", connect_and_freeze)
    assert await attempt(clock, "http-request", {"url": server.route("/a"), "method": "POST"}) == TimedOut()
    assert server.requests() == []


async def test_a_redirect_is_not_followed_late(server):
    clock = Clock()
    url = server.route("/old", lambda _: clock.jump(Reply(302, headers={"location": "/new"})))
    assert await attempt(clock, "http-request", {"url": url}) == TimedOut()
    assert server.requests("/new") == []


async def test_a_request_does_not_follow_a_token_that_came_late(server, other):
    clock = Clock()
    token_url = other.route("/token", lambda _: clock.jump(Reply(body={"access_token": "a-fresh-token"})))
    auth = {"oauth2": {"tokenUrl": token_url, "clientId": "a", "clientSecret": "b"}}
    assert await attempt(clock, "http-request", {"url": server.url, "auth": auth}) == TOO_LATE
    assert server.requests() == []


async def test_a_large_request_is_not_completed_late():
    clock, received = Clock(), asyncio.Future()

    async def read_after_the_deadline(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        clock.jump(await reader.readexactly(1))
        received.set_result(1 + len(await reader.read()))
        writer.close()

    async with await asyncio.start_server(read_after_the_deadline, "127.0.0.1", 0) as listener:
        url, size = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}", 20_000_000
        config = {"url": url, "method": "POST", "body": "x" * size}
        assert await attempt(clock, "http-request", config) == TimedOut()
        assert await received < size


async def test_a_statement_is_not_committed_late(services, namespace):
    database = await asyncpg.connect(services.database)
    await database.execute(f"CREATE SCHEMA {namespace}; CREATE TABLE {namespace}.a (n int)")
    clock, key = Clock(), int(namespace.encode().hex()[-8:], 16)
    query = f"INSERT INTO {namespace}.a SELECT 1 FROM pg_advisory_xact_lock({key})"
    try:
        await database.execute(f"SELECT pg_advisory_lock({key})")
        running = asyncio.create_task(attempt(clock, "sql", {"database": services.database, "query": query}))
        await eventually(
            lambda: database.fetchval(f"SELECT 1 FROM pg_locks WHERE objid = {key} AND NOT granted")
        )
        clock.jump()
        await database.execute(f"SELECT pg_advisory_unlock({key})")
        assert await running == TimedOut()
        assert await database.fetch(f"SELECT * FROM {namespace}.a") == []
    finally:
        await database.execute(f"DROP SCHEMA {namespace} CASCADE")
        await database.close()


async def test_a_mail_is_not_ended_late(monkeypatch):
    clock, write = Clock(), SMTPProtocol.write

    def write_and_freeze(protocol, content):
        write(protocol, content)
        clock.jumped |= b"Subject" in content

    monkeypatch.setattr(SMTPProtocol, "write", write_and_freeze)
    with SmtpServer() as mailbox:
        config = {"smtp": mailbox.url, "from": "a@shop.test", "to": "b@shop.test"}
        assert await attempt(clock, "send-email", config) == TimedOut()
        assert isinstance(await attempt(Clock(), "send-email", config | {"subject": "In time"}), Emit)
    assert [mail.message["Subject"] for mail in mailbox.mails] == ["In time"]


@pytest.mark.parametrize("how", [{}, {"append": True}])
async def test_a_file_is_not_published_or_appended_to_late(tmp_path, how):
    clock = Clock()

    class Freezing(asyncssh.SFTPServer):
        def open(self, *arguments):
            return clock.jump(super().open(*arguments))

    with SftpServer(tmp_path / "sftp", Freezing) as sftp:
        config = {"path": f"{sftp.url}/a", "content": "x", "sftp": sftp.access, **how}
        assert not isinstance(await attempt(clock, "write-file", config), Emit)
    assert not any(path.read_bytes() for path in sftp.root.glob("a"))


async def test_a_worker_that_thaws_late_does_not_call_its_node(server):
    async with NodeBench(nodes=[work, blocking_call]) as bench:
        worker = psutil.Process((await bench.run("test:work", {"value": "pid"})).output)
        prepared = await bench.runner.prepare(bench.task("test:blocking-call", {"url": server.route("/a")}))
        worker.suspend()
        prepared.hold_to(deadline := wall_clock() + SECOND // 2)
        running = asyncio.create_task(bench.runner.execute(prepared, None))
        await eventually(lambda: wall_clock() > deadline + SECOND // 10)
        worker.resume()
        assert await running == TOO_LATE
    assert server.requests() == []


_ENGINE = """
import sys, uvloop
from mulligan.core.clock import SECOND
from mulligan.log.clock import wall_clock
from tests.runtime.sample_nodes import blocking_call, work
from tests.support.nodes import NodeBench

async def main(slug, url, token_url):
    auth = {"oauth2": {"tokenUrl": token_url, "clientId": "a", "clientSecret": "b"}}
    config = {"url": url} | ({"auth": auth, "method": "POST"} if slug == "http-request" else {})
    async with NodeBench(nodes=[work, blocking_call]) as bench:
        print((await bench.run("test:work", {"value": "pid"})).output, flush=True)
        prepared = await bench.runner.prepare(bench.task(slug, config, 60.0))
        prepared.hold_to(deadline := wall_clock() + 3 * SECOND)
        print(deadline, flush=True)
        print(await bench.runner.execute(prepared, None))

uvloop.run(main(*sys.argv[1:]))
"""


@pytest.fixture
async def engine(pytestconfig, server, other):
    """Starts a process that makes one attempt. Gives it, its worker, and the deadline."""
    started = []

    async def start(slug):
        arguments = sys.executable, "-c", _ENGINE, slug, server.route("/charge"), f"{other.url}/token"
        options = {"cwd": pytestconfig.rootpath, "stdout": asyncio.subprocess.PIPE}
        started.append(process := await asyncio.create_subprocess_exec(*arguments, **options))
        return (
            process,
            psutil.Process(int(await process.stdout.readline())),
            int(await process.stdout.readline()),
        )

    yield start
    for process in started:
        if process.returncode is None:
            process.kill()
            await process.wait()


async def test_an_engine_that_was_stopped_sends_nothing_when_it_goes_on(engine, server, other):
    gate = threading.Event()
    other.route("/token", Reply(body={"access_token": "a-fresh-token"}, gate=gate))
    process, _, deadline = await engine("http-request")
    await eventually(lambda: other.requests() or wall_clock() > deadline)
    process.send_signal(signal.SIGSTOP)
    gate.set()
    await eventually(lambda: wall_clock() > deadline)
    process.send_signal(signal.SIGCONT)
    assert b"SENT_TOO_LATE" in (await process.communicate())[0]
    assert server.requests() == []


async def test_a_worker_ends_at_the_deadline_though_its_engine_is_stopped(engine, server):
    process, worker, deadline = await engine("test:blocking-call")
    await eventually(lambda: wall_clock() > deadline - SECOND)
    process.send_signal(signal.SIGSTOP)
    await eventually(lambda: worker.status() == psutil.STATUS_ZOMBIE)
    process.send_signal(signal.SIGCONT)
    assert b"TimedOut" in (await process.communicate())[0]
    assert server.requests() == []
