"""The processes in which plain `def` nodes run, so that a timeout or a cancel really ends the work."""

import asyncio
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...nodes.interface import NodeError, NodeType
from ..attempt import Attempt
from ..deadlines import TooLateError
from ..failures import classified
from ..values.rowsets import RowSetWriter
from .messages import HEADER, Job, dumps, loads


@dataclass(eq=False)
class _Worker:
    process: asyncio.subprocess.Process
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def start(cls) -> "_Worker":
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_unix_connection(sock=ours)
            try:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", f"{__package__}.process", str(theirs.fileno())),
                    stdin=asyncio.subprocess.PIPE,  # never written: it closes when the engine dies
                    stdout=2,  # what a node prints must stay out of a command's JSON
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            except BaseException:
                writer.close()
                raise
        return cls(process, reader, writer)

    async def exchange(self, message: bytes) -> bytes:
        self.writer.write(HEADER.pack(len(message)) + message)
        await self.writer.drain()
        (size,) = HEADER.unpack(await self.reader.readexactly(HEADER.size))
        return await self.reader.readexactly(size)

    def kill(self) -> None:
        """End it, and any process that its node started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.writer.close()
        if self.process.stdin:
            self.process.stdin.close()


class Workers:
    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._alive: set[_Worker] = set()
        self._endings: set[asyncio.Task[int]] = set()

    async def run(self, declared: NodeType, config: Any, attempt: Attempt) -> Any:
        job = Job(
            search_path=sys.path,
            module=declared.function.__module__,
            slug=declared.slug,
            config=config,
            run_id=attempt.run_id,
            step_id=attempt.step_id,
            node_id=attempt.node_id,
            attempt=attempt.attempt,
            idempotency_key=attempt.idempotency_key,
            timeout_seconds=attempt.timeout_seconds,
            connection_url=attempt.connection_url,
            stops_at=time.time() + attempt.seconds_left(),
        )
        worker = await self._take()
        attempt.let_go = True
        try:
            kind, content = await _converse(worker, job, attempt)
        except (asyncio.IncompleteReadError, ConnectionError):
            self._end(worker)
            if time.time() >= job.stops_at:  # it has ended itself
                raise TooLateError from None
            status = await worker.process.wait()
            how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
            raise NodeError("unexpected", "WORKER_DIED", f"the node's worker process {how}") from None
        except BaseException:
            self._end(worker)
            raise
        self._idle.append(worker)
        if kind == "late":
            attempt.let_go = False
            raise TooLateError
        if kind == "error":
            raise content
        return content

    async def close(self) -> None:
        for worker in list(self._alive):
            self._end(worker)
        await asyncio.gather(*self._endings)

    async def _take(self) -> _Worker:
        while self._idle:
            worker = self._idle.pop()
            if worker.process.returncode is None:
                return worker
            self._end(worker)
        try:
            worker = await _Worker.start()
        except OSError as error:
            message = f"no worker process could be started: {error}"
            raise NodeError("unexpected", "NO_WORKER", message, effect="none") from None
        self._alive.add(worker)
        return worker

    def _end(self, worker: _Worker) -> None:
        if worker in self._alive:
            self._alive.remove(worker)
            worker.kill()
            ending = asyncio.create_task(worker.process.wait())
            self._endings.add(ending)
            ending.add_done_callback(self._endings.discard)


async def _converse(worker: _Worker, job: Job, attempt: Attempt) -> tuple[str, Any]:
    """Answer the worker's questions until it gives its node's answer or error."""
    writers: dict[int, RowSetWriter] = {}

    def write_rows(number: int, lines: list[str], last: bool) -> Any:
        writer = writers.setdefault(number, attempt.rows())
        for line in lines:
            writer.add_text(line)
        return writer.finish() if last else None

    services: dict[str, Any] = {
        "member": lambda name: getattr(attempt, name),
        "call": lambda name, arguments, names: getattr(attempt, name)(*arguments, **names),
        "get": attempt.writes.get,
        "rows": write_rows,
        "unseal": attempt.keyring.unseal,
    }

    def serve(name: str, arguments: tuple[Any, ...]) -> bytes:
        try:
            return dumps(("answer", services[name](*arguments)))
        except Exception as error:
            return dumps(("error", classified(error)))

    message = dumps(job)
    while True:
        kind, content = loads(await worker.exchange(message), attempt.reader)
        if kind in ("answer", "error", "late"):
            return kind, content
        message = await asyncio.to_thread(serve, kind, content)
