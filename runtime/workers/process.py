"""The program of a worker process: it runs one node at a time, and asks its engine for everything else."""

import math
import os
import select
import signal
import socket
import struct
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial, partialmethod
from importlib import import_module
from itertools import count
from threading import Lock
from typing import Any, NoReturn

from ...core.exact_json import ExactFloat
from ...core.values import VALUE_LIMIT_BYTES
from ...nodes.catalog import declared_in
from ...nodes.interface import INPUT, Bundles, Child, NodeError, OnPort, Pause, Settle, too_large
from ...nodes.jsontext import not_json, simpler, to_text
from ..failures import classified
from ..values.reader import Reader
from ..values.rowsets import PAGE_BYTES, RowSet
from .messages import HEADER, Job, dumps, loads

_TIME = struct.Struct("d")


class _Engine:
    """The other end of the socket. It also stands in for the payload store."""

    def __init__(self, descriptor: int) -> None:
        self._stream = socket.socket(fileno=descriptor).makefile("rwb")
        self._lock = Lock()
        self.reader = Reader(self)
        self.reader.unseal = partial(self.ask, "unseal")

    def send(self, message: bytes) -> None:
        self._stream.write(HEADER.pack(len(message)) + message)
        self._stream.flush()

    def receive(self) -> Any:
        header = self._stream.read(HEADER.size)
        if not header:
            os._exit(0)
        return loads(self._stream.read(*HEADER.unpack(header)), self.reader)

    def ask(self, service: str, *arguments: Any) -> Any:
        with self._lock:
            self.send(dumps((service, arguments)))
            kind, content = self.receive()
        if kind == "error":
            raise content
        return content

    def get(self, key: str) -> bytes:
        content: bytes = self.ask("get", key)
        return content

    def put(self, key: str, content: bytes) -> None:
        raise TypeError("only the engine writes to the payload store, as only it knows the secrets")


class _RowWriter:
    _numbers = count()

    def __init__(self, engine: _Engine) -> None:
        self._engine = engine
        self._number = next(self._numbers)
        self._lines: list[str] = []
        self._size = 0

    def add(self, row: Any) -> None:
        self._lines.append(to_text(row))
        self._size += len(self._lines[-1])
        if self._size >= PAGE_BYTES:
            self._engine.ask("rows", self._number, self._lines, False)
            self._lines, self._size = [], 0

    def finish(self) -> Sequence[Any]:
        rows: RowSet = self._engine.ask("rows", self._number, self._lines, True)
        return rows


class _Context:
    def __init__(self, job: Job, engine: _Engine) -> None:
        self.run_id = job.run_id
        self.step_id = job.step_id
        self.node_id = job.node_id
        self.attempt = job.attempt
        self.idempotency_key = job.idempotency_key
        self.timeout_seconds = job.timeout_seconds
        self.connection_url = job.connection_url
        self._engine = engine

    @cached_property
    def in_doubt(self) -> bool:
        return bool(self._engine.ask("member", "in_doubt"))

    @cached_property
    def input(self) -> Any:
        return self._engine.ask("member", "input")

    @cached_property
    def memo(self) -> Any:
        return self._engine.ask("member", "memo")

    def _call(self, method: str, /, *path: str | int, **names: Any) -> Any:
        return self._engine.ask("call", method, path, _plain(names))

    now = partialmethod(_call, "now")
    evaluate = partialmethod(_call, "evaluate")
    evaluate_url = partialmethod(_call, "evaluate_url")
    holds = partialmethod(_call, "holds")
    add_secret = partialmethod(_call, "add_secret")

    def rows(self) -> _RowWriter:
        return _RowWriter(self._engine)

    async def shared(self, key: object, create: object) -> NoReturn:
        raise TypeError("only async nodes share resources; in a plain def, keep one in a module variable")

    def in_line(self, what: str) -> NoReturn:
        raise TypeError("only async nodes wait in line")

    started = True

    @property
    def overdue(self) -> bool:
        return bool(self._engine.ask("member", "overdue"))

    async def sending(self) -> None:
        """A worker gets its job only once the attempt has started."""


def _plain(data: Any) -> Any:
    """The data in built-in types alone, so that the engine runs none of the node's code to read it."""
    if data is None or data is INPUT or type(data) in (str, int, float, ExactFloat, bool, RowSet):
        return data
    if isinstance(data, dict):
        return {_plain(name): _plain(part) for name, part in data.items()}
    if isinstance(data, list | tuple):
        return [_plain(part) for part in data]
    for kind in (str, int, float):
        if isinstance(data, kind):
            return getattr(kind, f"__{kind.__name__}__")(data)
    return _plain(simpler(data))


def _plain_answer(answer: Any) -> Any:
    match answer:
        case OnPort() | Settle():
            return replace(answer, output=_plain(answer.output))
        case Bundles():
            return replace(answer, items=_plain(answer.items), memo=_plain(answer.memo))
        case Pause():
            return replace(answer, memo=_plain(answer.memo))
        case Child():
            return replace(answer, input=_plain(answer.input))
    return _plain(answer)


def _perform(job: Job, engine: _Engine, watcher: int) -> bytes:
    sys.path[:] = job.search_path
    try:
        (declared,) = {each for each in declared_in(import_module(job.module)) if each.slug == job.slug}
    except Exception as error:
        message = (
            f"a worker process cannot import {job.slug} from {job.module}; a plain def node must be "
            f"declared at the top level of an importable module ({type(error).__name__}: {error})"
        )
        raise NodeError("config", "NODE_NOT_IMPORTABLE", message) from None
    config = declared.validate(job.config)
    if time.time() >= job.stops_at:
        return dumps(("late", None))
    os.write(watcher, _TIME.pack(job.stops_at))
    try:
        answer = declared.function(config, _Context(job, engine))
    finally:
        os.write(watcher, _TIME.pack(math.inf))
    try:
        content = dumps(("answer", _plain_answer(answer)))
    except (ValueError, TypeError, RecursionError) as error:
        raise not_json(str(error), "unknown") from None
    if len(content) > 2 * VALUE_LIMIT_BYTES:  # the engine applies the limit itself to the JSON text
        raise too_large("the output", "unknown")
    return content


def _start_watcher(descriptor: int) -> int:
    """A second process ends this one when the engine dies, or at the time that is written to the result.

    A frozen engine stops no worker, and a thread would be stuck while C code has the GIL.
    """
    times, watcher = os.pipe()
    if os.fork() == 0:
        os.close(descriptor)
        stops_at = math.inf
        while True:
            seconds = None if stops_at == math.inf else max(0, stops_at - time.time())
            if select.select([0, times], [], [], seconds)[0] != [times]:
                os.killpg(0, signal.SIGKILL)
            (stops_at,) = _TIME.unpack(os.read(times, _TIME.size))
    os.close(times)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return watcher


def main() -> None:
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    watcher = _start_watcher(descriptor)
    engine = _Engine(descriptor)
    while True:
        job = engine.receive()
        try:
            message = _perform(job, engine, watcher)
        except BaseException as error:
            message = dumps(("error", classified(error)))
        sys.stdout.flush()
        engine.send(message)


if __name__ == "__main__":
    main()
