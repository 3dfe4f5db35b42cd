"""Figures and failures in a few words, alike in every front end."""

from ..core import exact_json
from ..projections.causes import answer_in
from .shapes import Failure


def percentage(share: float) -> str:
    """Never rounded to none or to all."""
    if 0 < share < 0.001:
        return "< 0.1 %"
    return "> 99.9 %" if 0.999 < share < 1 else f"{share * 100:.1f} %"


def with_answer(failure: Failure) -> str:
    """What the far side said comes first, since a narrow terminal cuts the end of a line."""
    said = answer_in(exact_json.dumps(failure["details"]))
    return f'"{said}": {failure["message"]}' if said else failure["message"]
