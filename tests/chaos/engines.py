"""A real `mulligan serve` under a supervisor, as in production."""

import asyncio
import json
import signal
import time
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress

from tests.support.command import EXECUTABLE

_UNREACHABLE = 5  # the exit status of a start while a service is down
_STOP_SECONDS = 45  # what docs/guides/operations.md asks to be allowed after a SIGTERM


class Engine:
    def __init__(self, name, environment, output, problems):
        self.name = name
        self.url = None  # while it serves
        self.process = None
        self._environment = environment
        self._output = output
        self._problems = problems
        self._signalled = None

    async def supervise(self):
        """Start it again whenever it ends, until cancelled."""
        while True:
            self._signalled = None
            # Through a pipe, so that a limit on its files does not silence it.
            self.process = process = await asyncio.create_subprocess_exec(
                *(EXECUTABLE, "serve", "--port", "0"),
                env=self._environment,
                stdin=DEVNULL,
                stdout=DEVNULL,
                stderr=PIPE,
                limit=2**24,
                # In our process group, a frozen engine is hung up on when the shell that began the run exits.
                start_new_session=True,
            )
            try:
                last = await self._listen(process.stderr)
                self._judge_exit(await process.wait(), last)
            finally:
                self.url = None
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
            await asyncio.sleep(0.2)

    async def _listen(self, stream):
        line = ""
        async for data in stream:
            line = data.decode(errors="replace").rstrip()
            print(time.strftime("%X"), self.name, line, file=self._output, flush=True)
            if "Traceback" in line:
                self._problems.append(f"{self.name} logged a traceback: {line[:200]} … {line[-300:]}")
            elif line.startswith("{") and '"serving"' in line:
                self.url = json.loads(line)["url"]
        return line

    def _judge_exit(self, status, last):
        expected = {signal.SIGKILL: -signal.SIGKILL, signal.SIGTERM: 0}.get(self._signalled)
        if status != (_UNREACHABLE if self.url is None else expected):
            self._problems.append(f"{self.name} exited with {status}: {last[-300:]}")

    async def serving(self):
        while self.url is None:
            await asyncio.sleep(0.05)

    def send(self, number):
        with suppress(ProcessLookupError):
            self.process.send_signal(number)

    async def end(self, number):
        """Signal it, and return when its successor serves."""
        process, self._signalled = self.process, number
        self.send(number)
        try:
            await asyncio.wait_for(process.wait(), _STOP_SECONDS)
        except TimeoutError:
            self._problems.append(f"{self.name} was still there {_STOP_SECONDS} s after {number.name}")
            await self.end(signal.SIGKILL)
        while self.process is process:
            await asyncio.sleep(0.05)
        await self.serving()
