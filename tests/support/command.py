"""Drives the real `mulligan` command, as a person or a script would.

path = mulligan.workflow("nodes: [{id: a, nodeSlug: set, config: {value: 1}}]", shop=server.url)
run = mulligan.json("run", path)  # any exit status but `exits`, 0 unless given, fails the test
events = mulligan.list("history", run["id"])
"""

import fcntl
import json
import os
import pty
import secrets
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support import forks
from tests.support.http_server import closed_port

ROOT = Path(__file__).parents[2]
EXECUTABLE = Path(sys.executable).with_name("mulligan")
PATIENCE_SECONDS = 90


def eventually(look, what="the condition"):
    """The first true answer of `look`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (answer := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return answer


@dataclass
class Result:
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def list(self):
        return [json.loads(line) for line in self.out.splitlines()]


def _execute(arguments, folder, environment, files):
    return subprocess.Popen(
        [EXECUTABLE, *arguments],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=files[0],
        stderr=files[1],
        # A shell ignores Ctrl-C in what it starts in the background, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


class Process:
    """A command under way. Its output goes to files, so it never waits for the test to read."""

    def __init__(self, launch, arguments, folder, environment):
        self.arguments = arguments
        self._files = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        self._process = launch(arguments, folder, environment, self._files)
        self.pid = self._process.pid

    @property
    def out(self):
        return self._read(0)

    @property
    def err(self):
        return self._read(1)

    @property
    def alive(self):
        return self._process.poll() is None

    def _read(self, which):
        descriptor = self._files[which].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def wait_for(self, text):
        """Block until standard error holds the text."""
        eventually(lambda: text in self.err or not self.alive, repr(text))
        assert text in self.err

    def send(self, number):
        self._process.send_signal(number)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def finish(self, exits=0):
        """Wait for the end. `exits` is the status to expect, or None for any."""
        try:
            status = self._process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
            status = "nothing: it hung"
        result = Result(status, self.out, self.err)
        report = f"mulligan {' '.join(self.arguments)[:300]} gave {status}\n{result.err[-4000:]}"
        assert "Traceback (most recent" not in result.err, report
        assert status == exits or (exits is None and isinstance(status, int)), report + result.out[:2000]
        return result

    def close(self):
        self.kill()
        for file in self._files:
            file.close()


class Mulligan:
    """The command in one folder with one set of settings. Leaving the `with` ends what it started."""

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.settings = settings
        self.name = f"flow-{secrets.token_hex(4)}"  # of its workflows, unique as tests may share a namespace
        self._processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.close()

    @property
    def on_kafka(self):
        return "MULLIGAN_KAFKA" in self.settings

    def environment(self, **more):
        return {**os.environ, **self.settings, **more}

    def start(self, *arguments, **settings):
        launch = forks.Fork if forks.can_start(self.settings | settings) else _execute
        process = Process(
            launch, [str(each) for each in arguments], self.folder, self.environment(**settings)
        )
        self._processes.append(process)
        return process

    def __call__(self, *arguments, exits=0, **settings):
        return self.start(*arguments, **settings).finish(exits)

    def json(self, *arguments, exits=0, **settings):
        return self(*arguments, "--json", exits=exits, **settings).json()

    def list(self, *arguments, exits=0, **settings):
        return self(*arguments, "--json", exits=exits, **settings).list()

    def events(self, run, *types):
        return [event for event in self.list("history", run) if not types or event["type"] in types]

    def workflow(self, text, name=None, **variables):
        """Write a workflow file from YAML that lacks `name` and `vars`, and return its path."""
        path = self.folder / f"{secrets.token_hex(4)}.yaml"
        head = f"name: {name or self.name}\nvars: {json.dumps(variables, default=str)}\n"
        path.write_text(head + textwrap.dedent(text).lstrip("\n"))
        return path

    def serve(self, *arguments, **settings):
        """Start `mulligan serve` and wait until it is ready. The process has a `url`."""
        port = closed_port()
        process = self.start("serve", "--port", port, *arguments, **settings)
        process.url = f"http://127.0.0.1:{port}"

        def ready():
            assert process.alive, process.finish(None)
            try:
                return http.get(f"{process.url}/readyz").is_success
            except httpx.TransportError:
                return False

        with httpx.Client(trust_env=False) as http:
            eventually(ready, "serve to be ready")
        return process

    def on_terminal(self, *arguments, columns=100):
        """All that a terminal of that width is sent, and the exit status."""
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
        environment = self.environment(TERM="xterm-256color", COLUMNS=str(columns), NO_COLOR="")
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        command = [EXECUTABLE, *map(str, arguments)]
        with subprocess.Popen(command, cwd=self.folder, env=environment, **streams) as process:
            os.close(theirs)
            shown = b""
            try:
                while chunk := os.read(ours, 65536):
                    shown += chunk
            except OSError:
                pass  # Linux's way to say that the other end has closed.
            os.close(ours)
        return shown.decode(), process.returncode
