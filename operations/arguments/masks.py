"""An operator's edit of a value that is shown with masks: those that are left standing keep their meaning.

This needs no secret. A mask is matched by its place or, if it has moved, by the text around it. One that
cannot be matched is refused, since it would be sent as the word `[secret]`.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ...core.errors import RefusedError
from ...core.values import MASK, Inline, Value
from ...log.interface import Payloads
from ...nodes.interface import NodeError
from ...nodes.jsontext import decode, to_text
from ...runtime.secrets.masks import Mask, Notes, leaves, marked, masks_of, noted, with_masks
from ...runtime.values.data import read_noted, with_rows_as_shown
from ...runtime.values.reader import Reader
from ...runtime.values.rowsets import RowSet
from ..answers.values import WHOLE_BYTES


async def masked_places(value: Value, payloads: Payloads) -> list[list[str | int]]:
    """The path to each text that has a mask, or to the member whose name has."""
    if isinstance(value, Inline):
        return []
    return await asyncio.to_thread(lambda: list(_places(*read_noted(value, Reader(payloads)), [])))


def _places(data: Any, notes: Notes | None, path: list[str | int]) -> Iterator[list[str | int]]:
    notes = notes or {}
    if "text" in notes or "name" in notes:
        yield path
    if isinstance(data, RowSet) and data.size_bytes <= WHOLE_BYTES:
        for index in range(len(data)):
            yield from _places(*data.noted(index), [*path, index])
    elif isinstance(data, dict | list):
        for key, part in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _places(part, notes.get("in", {}).get(str(key)), [*path, key])


async def keep_masks(edit: Inline, before: Value | None, *also: Value | None, payloads: Payloads) -> Value:
    """The edit as a value to take the place of `before`. It may have masks copied from `also` as well."""
    if MASK not in edit.json:
        return edit
    return await asyncio.to_thread(_kept, edit, [before, *also], Reader(payloads))


def _kept(edit: Inline, values: Sequence[Value | None], reader: Reader) -> Value:
    shown = [value and _as_shown(value, reader) for value in values]
    texts = [leaf for leaf in leaves(shown, names=True) if isinstance(leaf, str) and MASK in leaf]
    if not any(map(masks_of, texts)):
        return edit
    data = _Matching(texts).kept(decode(edit.json), shown[0], "")
    return noted(data, edit.json)


def _as_shown(value: Value, reader: Reader) -> Any:
    try:
        data, notes = read_noted(value, reader)
        return with_rows_as_shown(marked(data, notes or {}))
    except NodeError as error:
        raise RefusedError(f"Cannot tell what {MASK} in the edit stands for: {error}.", "too-large") from None


class _Matching:
    def __init__(self, texts: list[str]) -> None:
        self._meanings: dict[str, set[tuple[Mask, ...]]] = defaultdict(set)
        for text in texts:
            self._meanings[text].add(masks_of(text))

    def kept(self, new: Any, old: Any, where: str) -> Any:
        if isinstance(new, dict):
            was = {name: (name, part) for name, part in old.items()} if isinstance(old, dict) else {}
            members = ((name, part, *was.get(name, (None, None))) for name, part in new.items())
            return {
                self.kept(name, old_name, f"{where}.{name}"): self.kept(part, old_part, f"{where}.{name}")
                for name, part, old_name, old_part in members
            }
        if isinstance(new, list):
            pairs = enumerate(zip(new, _counterparts(new, old if isinstance(old, list) else []), strict=True))
            return [self.kept(part, was, f"{where}.{position}") for position, (part, was) in pairs]
        return self._text(new, old, where) if isinstance(new, str) and MASK in new else new

    def _text(self, new: str, old: Any, where: str) -> str:
        if new == old:
            return with_masks(new, masks_of(old))
        meanings = self._meanings.get(new, set())
        if len(meanings) == 1:
            return with_masks(new, next(iter(meanings)))
        if not meanings and isinstance(old, str) and (masks := _moved(old, new)) is not None:
            return with_masks(new, masks)
        raise RefusedError(
            f"Cannot tell what {MASK} stands for in {where.lstrip('.') or 'the edit'}. "
            "Leave that text as it was shown, or write it without the mask.",
            "bad-input",
        )


def _counterparts(new: list[Any], old: list[Any]) -> list[Any]:
    """For each element the one that it was, or None if that is uncertain."""
    alike: dict[str, list[Any]] = defaultdict(list)
    for element in old:
        alike[to_text(element)].append(element)
    texts = list(map(to_text, new))
    # Positions count only while nothing has been added, taken out or put elsewhere.
    in_place = len(new) == len(old) and all(
        text not in alike or text == to_text(was) for text, was in zip(texts, old, strict=True)
    )
    if in_place:
        return old
    return [alike[text][0] if len(alike.get(text, ())) == 1 else None for text in texts]


def _moved(old: str, new: str) -> list[Mask] | None:
    """The masks of a text that was edited around them, if it is certain which is which."""
    seals = {mask.start: mask.seal for mask in masks_of(old)}
    meanings = {seals.get(start) for start in _starts(old)}
    if len(meanings) != 1 or new.count(MASK) > old.count(MASK):
        return None
    seal = meanings.pop()
    return [Mask(start, start + len(MASK), seal) for start in _starts(new)] if seal else []


def _starts(text: str) -> list[int]:
    return [found.start() for found in re.finditer(re.escape(MASK), text)]
