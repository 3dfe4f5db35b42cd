"""The one door to standard output and standard error.

Text goes out as styled parts and is never read as markup, and its control characters are spelled out, so that
a far side's message cannot move the cursor or forge a line. Only a terminal pays for importing rich.
"""

import io
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TextIO

from ..core import exact_json
from ..service.remedies import Wording

if TYPE_CHECKING:
    from rich.console import Console
    from rich.spinner import Spinner
    from rich.text import Text

Part = str | tuple[str, str]
"""Text, or text and the name of a rich style."""

FLAGS: Wording = {
    "force": "use --force to {}",
    "from-node": "use --from {}",
    "from-earlier": "use --from with {}",
    "choice": "choose --commit or --rollback",
    "filter": "use `incomplete --all`",
    "limit": "use --limit to {}",
}
"""What would help with a refusal, as flags."""

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LOGGED_PROGRESS_SECONDS = 5


class ReaderGoneError(Exception):
    """Standard output is a pipe that nobody reads any more."""


def text_of(part: Part) -> str:
    """The part as it is shown."""
    text = part if isinstance(part, str) else part[0]
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


class Stream:
    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.as_json = False
        """Whether `--json` was given."""

    @cached_property
    def is_terminal(self) -> bool:
        return self.file.isatty()

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        return Console(file=self.file, markup=False, emoji=False, highlight=False)

    def line(self, *parts: Part) -> None:
        self.lines([parts])

    def lines(self, lines: Iterable[Iterable[Part]], *, fit: bool = False) -> None:
        """With `fit`, a terminal cuts each line at its edge. Nothing is ever cut in a pipe."""
        if not self.is_terminal:
            self.write("".join("".join(map(text_of, parts)).rstrip() + "\n" for parts in lines))
            return
        with self.console:
            for parts in lines:
                text = styled(parts)
                text.rstrip()
                if fit:
                    text.truncate(self.console.width, overflow="ellipsis")
                self.console.print(text, soft_wrap=True)

    def write(self, text: str) -> None:
        try:
            self.file.write(text)
            self.file.flush()
        except BrokenPipeError:
            # Losing the reader of the messages is no reason to abandon a run.
            if self is out:
                raise ReaderGoneError from None


out = Stream(sys.stdout)
messages = Stream(sys.stderr)


def prepare_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def styled(parts: Iterable[Part]) -> "Text":
    from rich.text import Text

    return Text.assemble(*((text_of(part), "" if isinstance(part, str) else part[1]) for part in parts))


def json_text(data: Any, indent: int | None = None) -> str:
    text = exact_json.dumps(data, ensure_ascii=False, indent=indent)
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def print_json(*objects: Any) -> None:
    """One object a line."""
    out.write("".join(json_text(data) + "\n" for data in objects))


def suggest(purpose: str, command: str) -> None:
    """Name the command that comes next."""
    messages.line((f"{purpose}: ", "dim"), (f"mulligan {command}", "cyan"))


class Progress:
    """A line that a terminal redraws, and that a log gets every few seconds."""

    def __init__(self, spinner: "Spinner | None") -> None:
        self._spinner = spinner
        self._logged = ""
        self._logged_at = time.monotonic()

    def show(self, text: str) -> None:
        if self._spinner:
            self._spinner.update(text=styled([text]))
        elif text != self._logged and time.monotonic() - self._logged_at >= _LOGGED_PROGRESS_SECONDS:
            self._logged, self._logged_at = text, time.monotonic()
            messages.line(text)

    def count(self, done: int, total: int) -> None:
        self.show(f"{done:,} of {total:,} done")


@contextmanager
def progress() -> Iterator[Progress]:
    if not messages.is_terminal:
        yield Progress(None)
        return
    from rich.live import Live
    from rich.spinner import Spinner

    spinner = Spinner("dots", style="cyan")
    with Live(spinner, console=messages.console, transient=True, refresh_per_second=8):
        yield Progress(spinner)


@contextmanager
def percentages(doing: str) -> Iterator[Callable[[int, int], None]]:
    with progress() as line:
        line.show(doing)
        yield lambda done, total: line.show(f"{doing}: {min(100, 100 * done // max(total, 1))} %")
