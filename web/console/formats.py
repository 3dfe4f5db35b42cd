"""Numbers, times, sentences and addresses as the pages write them."""

import re
from urllib.parse import quote, urlencode

from markupsafe import Markup

from ...core.clock import Instant, rfc3339
from ...operations.incomplete.records import Incomplete
from ...operations.runs.steps import Step
from ...operations.signals import Wait
from ...operations.wording.narration import step_name
from ...service.remedies import Wording, explained

CONTROLS: Wording = {
    "force": "it takes a confirmation to {}",
    "from-node": "resume from '{}'",
    "from-earlier": "resume from {}",
    "choice": "choose to keep or to undo them",
    "filter": "resume them from the list of incomplete executions",
    "limit": "give a number to {}",
}


def address(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "", [], ())}
    return quote(path) + (f"?{urlencode(given, doseq=True, errors='replace')}" if given else "")


def time_tag(moment: Instant | str, form: str = "relative") -> Markup:
    """In UTC. The browser puts it in the reader's zone: `relative`, `full`, `precise`, `clock` or `day`."""
    text = moment if isinstance(moment, str) else rfc3339(moment)
    tag = Markup('<time datetime="{}Z" data-form="{}">{} {} UTC</time>')
    return tag.format(text[:23], form, text[:10], text[11:19])


def clipped(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"


def rate(per_second: float) -> str:
    return f"{per_second:,.0f} a second" if per_second >= 100 else f"{per_second:.3g} a second"


def sentence(message: object, *, whole: bool = True) -> str:
    """One of Mulligan's own messages. A `whole` one gets a capital and a full stop."""
    text = explained(message, CONTROLS)
    return text[:1].upper() + re.sub(r"(?<![.?!])\Z", ".", text[1:]) if whole else text


def place(step: Step | Incomplete | Wait) -> str:
    return step_name(step["node"], step["bundle"], str(step.get("phase", "main")))
