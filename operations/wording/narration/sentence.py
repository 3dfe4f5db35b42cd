"""What a sentence is, and how the simple ones are made."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

from ....core.errors import Remedy
from .words import step_name

Tone = Literal["good", "bad", "warn", "plain"]
Event = dict[str, Any]


class Sentence(NamedTuple):
    """A `routine` one can be left out without changing the story."""

    text: str
    tone: Tone = "plain"
    routine: bool = False
    remedy: Remedy | None = None

    def __str__(self) -> str:
        return self.text


Teller = Callable[[Event], Sentence]


def step_of(event: Event) -> str:
    return step_name(event["node"], event["bundle"], event["phase"])


def by_whom(event: Event) -> str:
    actor = {None: "", "engine": " by the engine"}.get(event["actor"], f" by {event['actor']}")
    return actor + (f": {' '.join(event['reason'].split())}" if event["reason"] else "")


def told(template: str, tone: Tone = "plain", routine: bool = False) -> Teller:
    """`{step}` in the template is the step's name, `{by}` who and why, and any other a field of the event."""

    def sentence(event: Event) -> Sentence:
        step = step_of(event) if "{step}" in template else None
        by = by_whom(event) if "{by}" in template else None
        return Sentence(template.format_map(event | {"step": step, "by": by}), tone, routine)

    return sentence


detail = partial(told, routine=True)
