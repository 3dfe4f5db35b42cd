"""A sentence for each event, so that a history reads as the story of what happened.

Sentences quote users' data. Whoever shows them must show them as text.
"""

from . import attempts, far_sides, memory, runs, steps, workflows
from .sentence import Event, Sentence, Teller
from .words import EDIT_TITLES, counted, describe_failure, duration, far_side_name, step_name

__all__ = [
    "EDIT_TITLES",
    "Sentence",
    "counted",
    "describe_failure",
    "duration",
    "far_side_name",
    "narrate",
    "step_name",
]

_SENTENCES: dict[str, Teller] = {
    name: teller
    for module in (runs, attempts, steps, far_sides, memory, workflows)
    for name, teller in module.SENTENCES.items()
}


def narrate(event: Event) -> Sentence:
    """The sentence for an event in its JSON shape."""
    return _SENTENCES[event["type"]](event)
