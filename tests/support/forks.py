"""`--fork-commands` forks each `mulligan` command from a process that has done its imports.

Imports are three quarters of a short command's time. It still has a process, folder, environment, signals and
exit status of its own. Without the option, as in `make test`, it is the installed program.
"""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from multiprocessing.connection import Connection, wait

_CONTEXT = multiprocessing.get_context("forkserver")
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")
# `multiprocessing` reads an exit status from a pipe, so of two threads that ask, one would get none.
_ASKING = threading.Lock()

enabled = False


def enable():
    global enabled
    enabled = True
    # Each fork imports the main module again, which is pytest's.
    _CONTEXT.set_forkserver_preload(["pytest", __name__, "tests.support.preloaded"])


def can_start(settings):
    """Not with a variable that Python reads as it starts."""
    return enabled and not any(name.startswith(_READ_AT_START) for name in settings.keys() - {"PYTHONPATH"})


class Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, folder, environment, files):
        outputs = [Connection(os.dup(file.fileno())) for file in files]
        self._process = _CONTEXT.Process(target=_command, args=(arguments, folder, environment, outputs))
        with _ASKING:
            self._process.start()
        for output in outputs:
            output.close()
        self.pid = self._process.pid

    def poll(self):
        with _ASKING:
            return self._process.exitcode

    def wait(self, timeout=None):
        if not wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired("mulligan", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        with _ASKING:
            self._process.kill()


def _command(arguments, folder, environment, outputs):
    from mulligan.cli.main import main

    gc.freeze()  # or the collector would copy every page of the imports
    for number, output in enumerate(outputs, 1):
        os.dup2(output.fileno(), number)
        output.close()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = ["mulligan", *arguments]
    main()
