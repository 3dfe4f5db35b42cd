"""The tasks and callbacks of one owner. An error in any of them ends the owner, and with it all the rest."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

Work = Callable[[], Coroutine[Any, Any, None]]


class Background:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.crashed: asyncio.Future[None] = self.loop.create_future()
        self.closed = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._single: dict[Work, asyncio.Task[None]] = {}

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self.loop.create_task(work)
        self.watch(task)
        return task

    def ensure(self, work: Work) -> None:
        """Spawn it, unless it is running."""
        if not self.is_running(work):
            self._single[work] = self.spawn(work())

    def is_running(self, work: Work) -> bool:
        return work in self._single and not self._single[work].done()

    def watch(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._task_done)

    def spare(self, task: asyncio.Task[None] | None) -> None:
        """The task is to outlive the owner."""
        if task is not None:
            self._tasks.discard(task)

    def later(self, seconds: float, work: Callable[[], None]) -> asyncio.TimerHandle:
        return self.loop.call_later(seconds, self.call, work)

    def soon(self, work: Callable[[], None]) -> None:
        self.loop.call_soon(self.call, work)

    def call(self, work: Callable[[], None]) -> None:
        try:
            if not self.closed:
                work()
        except Exception as error:
            self._crash(error)

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._crash(error)

    def _crash(self, error: BaseException) -> None:
        if not self.crashed.done() and not self.closed:
            self.crashed.set_exception(error)

    def close(self) -> list[asyncio.Task[None]]:
        """Cancel the tasks, and give those that have yet to end."""
        self.closed = True
        for task in self._tasks:
            task.cancel()
        return list(self._tasks)
