"""Numbers, times, sentences and addresses as the pages write them."""

import re
from typing import Protocol
from urllib.parse import quote, urlencode

from markupsafe import Markup

from ...client.narration import duration, step_name
from ...core.clock import SECOND, Instant, rfc3339
from ...log.clock import wall_clock

# Refusals and histories are worded for the command line, and the console has a control for each flag.
_FOR_FLAGS = {
    "; use --force to run it again all the same": "",
    "takes --force": "takes a confirmation",
    "choose --commit or --rollback": "choose to keep or to undo them",
    "use --force to retry": "confirm below to retry",
    "use --from to edit": "resume from",
}


class _Placed(Protocol):
    @property
    def node(self) -> str: ...
    @property
    def bundle(self) -> tuple[int, ...]: ...
    @property
    def phase(self) -> str: ...


def address(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "", [], ())}
    return quote(path) + (f"?{urlencode(given, doseq=True, errors='replace')}" if given else "")


def time_tag(moment: Instant | str, form: str = "relative") -> Markup:
    """In UTC. The browser puts it in the reader's zone: `relative`, `full`, `precise`, `clock` or `day`."""
    text = moment if isinstance(moment, str) else rfc3339(moment)
    tag = Markup('<time datetime="{}Z" data-form="{}">{} {} UTC</time>')
    return tag.format(text[:23], form, text[:10], text[11:19])


def lasted(started_at: Instant, finished_at: Instant | None) -> str:
    return duration(max(0, (finished_at or wall_clock()) - started_at) / SECOND)


def number(count: int) -> str:
    return f"{count:,}"


def clipped(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"


def sentence(message: object, *, whole: bool = True) -> str:
    """One of Mulligan's own messages. A `whole` one gets a capital and a full stop."""
    text = str(message)
    for flag, words in _FOR_FLAGS.items():
        text = text.replace(flag, words)
    return text[:1].upper() + re.sub(r"(?<![.?!])\Z", ".", text[1:]) if whole else text


def place(step: _Placed) -> str:
    return step_name(step.node, step.bundle, step.phase)
