"""An event loop on virtual time, shared by processes that can be stopped or killed between two callbacks."""

import asyncio
import contextvars
import heapq
import itertools

PROCESS = contextvars.ContextVar("process", default=None)

_CALLBACK_SECONDS = 0.00001  # so that no two things happen at once, and a busy loop cannot stop the clock
_MAX_CALLBACKS = 1_000_000


class LivelockError(Exception):
    pass


class ThreadSleeps(BaseException):
    """Raised in place of `time.sleep`. The thread's work starts over after that long."""


class Process:
    """Once it is dead its tasks are cancelled, and nothing that it still does reaches the world."""

    def __init__(self, name, clock=None):
        self.name = name
        self.clock = clock
        self.heard = []  # how far it had read the far sides' stream, and when
        self.alive = True
        self.fuse = None  # the callbacks left until `on_fuse`
        self.on_fuse = None
        self.tasks = {}
        self.deferred = None  # while it is stopped, the callbacks that have come due
        self._context = contextvars.copy_context()
        self._context.run(PROCESS.set, self)

    def spawn(self, work):
        return asyncio.get_running_loop().create_task(work, context=self._context.copy())

    def check_alive(self):
        if not self.alive:
            raise asyncio.CancelledError

    def stop(self):
        if self.alive and self.deferred is None:
            self.deferred = []

    def go_on(self):
        deferred, self.deferred = self.deferred or (), None
        asyncio.get_running_loop().run_again(deferred)

    def kill(self):
        self.alive, self.fuse = False, None
        self.go_on()
        for task in list(self.tasks):
            task.cancel()


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self, thread_delay):
        super().__init__()
        self.now = 0.0
        self._thread_delay = thread_delay
        self._timers = []
        self._numbers = itertools.count()
        self._callbacks = 0

    def time(self):
        return self.now

    def call_at(self, when, callback, *arguments, context=None):
        handle = asyncio.TimerHandle(when, callback, arguments, self, context)
        heapq.heappush(self._timers, (when, next(self._numbers), handle))
        return handle

    def create_task(self, work, *, name=None, context=None):
        task = asyncio.Task(work, loop=self, name=name, context=context)
        process = PROCESS.get() if context is None else context.get(PROCESS)
        if process is not None:
            process.tasks[task] = None
            task.add_done_callback(process.tasks.pop)
            if not process.alive:
                task.cancel()
        return task

    def run_in_executor(self, executor, function, *arguments):
        """A thread's work happens all at once, a little later."""
        future = self.create_future()

        def work():
            if future.done():
                return
            try:
                future.set_result(function(*arguments))
            except ThreadSleeps as sleep:
                self.call_later(sleep.args[0], work)
            except Exception as error:
                future.set_exception(error)

        self.call_later(self._thread_delay(), work)
        return future

    def run_again(self, handles):
        self._ready.extend(handles)

    def _write_to_self(self):
        """There is no other thread to wake this one."""

    def _run_once(self):
        ready, timers = self._ready, self._timers
        if not ready:
            self.now = max(self.now, timers[0][0])
        while timers and timers[0][0] <= self.now:
            ready.append(heapq.heappop(timers)[2])
        for _ in range(len(ready)):
            handle = ready.popleft()
            if handle._cancelled:
                continue
            process = handle._context.get(PROCESS)
            if process is not None:
                if process.fuse is not None:
                    process.fuse -= 1
                    if process.fuse < 0:
                        process.fuse = None
                        self.call_outside(process.on_fuse)
                if process.deferred is not None:
                    process.deferred.append(handle)
                    continue
            self.now += _CALLBACK_SECONDS
            self._callbacks += 1
            handle._run()
        if self._callbacks > _MAX_CALLBACKS:
            self._callbacks = 0
            raise LivelockError(f"still busy after {_MAX_CALLBACKS:,} callbacks")

    @staticmethod
    def call_outside(function, *arguments):
        """Call it as no process, so that what it schedules outlives the caller."""
        return contextvars.Context().run(function, *arguments)
