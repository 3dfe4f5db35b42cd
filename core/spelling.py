"""A user's own word in a message, and the word that may have been meant."""

from collections.abc import Iterable
from difflib import get_close_matches


def cut_short(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[:characters] + "…"


def quoted(word: object) -> str:
    """Short, and on one line."""
    return repr(cut_short(str(word), 80))


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    """A question that names the choice most like `word`, if any is like it."""
    by_spelling = {_spelling(choice): choice for choice in choices}
    close = get_close_matches(_spelling(word[:100]), by_spelling, n=1, cutoff=0.65)
    return f"did you mean '{by_spelling[close[0]]}'?" if close else None


def _spelling(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")


def words(values: Iterable[str] | None) -> tuple[str, ...]:
    """The values of an option that may be repeated, or given once with commas."""
    return tuple(word.strip() for value in values or () for word in value.split(","))
