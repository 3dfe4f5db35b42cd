"""`mulligan demo --serve`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from ....client import Service, Settings
from ....web.logs import configure_logs
from ....web.server import listen
from ... import terminal
from ...serve import run_service
from .day import live_through
from .services import Services

_HOST = "127.0.0.1"


def serve_demo(port: int, as_json: bool) -> None:
    listen(_HOST, port).close()  # a port that is taken is refused before the wait, not after it
    with TemporaryDirectory(prefix="mulligan-demo-") as home, Services() as services:
        settings = Settings(home=Path(home))
        configure_logs(as_json or not terminal.messages.is_terminal, settings, ())
        terminal.messages.line("Running a small company's last 24 hours, on a clock that is set forward.")
        with terminal.progress() as progress:
            uvloop.run(live_through(settings, services, progress.count))
        terminal.messages.line("It was a bad night. The services are well again, so all can be put right.")
        run_service(Service(settings), _HOST, port, as_json)
