"""Data with masks in it, and the notes that say where they are and what they stand for.

In memory a text carries its own masks. A stored value has its notes beside it, as a tree of the same shape:

    {"in": {"site": {"text": [[0, 8, ["DB_NAME"], "SEALED", ""]]}}}

`in` leads to a member by its name as shown, or to an element by its position. `text` lists the masks in a
text, and `name` those in the member's name: start, end, the secrets' names, the seal and its origin. A mask
that is a whole text may stand for any value. What has no note is no mask, whatever it looks like.

A copy of a whole failure has the note `report`: its masks open only for a step that names a part of it.
Data of format version 1 gets the note `unnoted`, under which all that looks like a mask is one.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ...core.values import MASK, Inline, Masked
from ...nodes.jsontext import to_text
from .seals import UNNOTED, Seal

Notes = dict[str, Any]
Paths = Collection[tuple[str | int, ...]]
Unseal = Callable[[Seal, str], Any]
"""Gives what a seal holds, or raises a failure that names the place."""

EVERYWHERE: Paths = ((),)


class Mask(NamedTuple):
    start: int
    end: int
    seal: Seal


class MaskedText(str):
    """A text as it is shown, which knows its masks."""

    masks: tuple[Mask, ...]


class Report(dict[str, Any]):
    """A failure that was read whole. Its masks stay shut, and their notes go wherever it is copied."""

    notes: Notes


def with_masks(shown: str, masks: Iterable[Mask]) -> str:
    text = MaskedText(shown)
    text.masks = tuple(masks)
    return text if text.masks else str(shown)


def masks_of(data: Any) -> tuple[Mask, ...]:
    return data.masks if isinstance(data, MaskedText) else ()


def masked(text: str, hidden: Iterable[Mask]) -> str:
    """The text with a mask in place of each of these parts, which are in order."""
    pieces, masks, position, length = [], [], 0, 0
    for start, end, seal in hidden:
        pieces += [text[position:start], MASK]
        length += start - position + len(MASK)
        masks.append(Mask(length - len(MASK), length, seal))
        position = end
    return with_masks("".join(pieces) + text[position:], masks) if masks else text


def as_members(members: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """An object in which no member replaces another whose name is shown alike."""
    members = list(members)
    taken = {name for name, _ in members if not masks_of(name)}
    data = {}
    for name, member in members:
        while (masks := masks_of(name)) and (name in taken or name in data):
            (start, end, seal), *rest = masks
            later = (Mask(each.start + 1, each.end + 1, each.seal) for each in rest)
            name = with_masks(f"{name[:end]}'{name[end:]}", [Mask(start, end + 1, seal), *later])
        data[name] = member
    return data


def noted(data: Any, json: str) -> Inline | Masked:
    """Data, whose JSON text this is, as a value that keeps its masks."""
    notes = MASK in json and notes_of(data)
    return Masked(Inline(json), Inline(to_text(notes))) if notes else Inline(json)


def notes_of(data: Any) -> Notes:
    if isinstance(data, MaskedText):
        return {"text": _written(data.masks)}
    if isinstance(data, Report):
        return data.notes
    inner = {}
    for name, part in _parts(data):
        notes = notes_of(part)
        if masks := masks_of(name):
            notes["name"] = _written(masks)
        if notes:
            inner[str(name)] = notes
    return {"in": inner} if inner else {}


def _parts(data: Any) -> Iterable[tuple[Any, Any]]:
    return data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()


def leaves(data: Any, *, names: bool) -> Iterator[Any]:
    """All in the data that is no list and no object."""
    if not isinstance(data, dict | list):
        yield data
    elif names and isinstance(data, dict):
        yield from data
    for _, part in _parts(data):
        yield from leaves(part, names=names)


def _written(masks: Iterable[Mask]) -> list[Any]:
    return [[start, end, list(seal.secrets), seal.sealed, seal.origin] for start, end, seal in masks]


def _read(written: list[Any]) -> list[Mask]:
    return [Mask(start, end, Seal(tuple(secrets), *rest)) for start, end, secrets, *rest in written]


def marked(data: Any, notes: Notes) -> Any:
    """Stored data whose texts carry their masks again."""
    return _changed(data, notes, lambda text, masks, where: with_masks(text, masks), EVERYWHERE, "")


def restored(data: Any, notes: Notes, unseal: Unseal, paths: Paths = EVERYWHERE, where: str = "") -> Any:
    """The data as it was before it was masked, at least along these paths. `data` is not changed."""

    def true(text: str, masks: list[Mask], place: str) -> Any:
        pieces, position = [], 0
        for start, end, seal in masks:
            hidden = unseal(seal, place)
            if (start, end) == (0, len(text)):
                return hidden
            pieces += [text[position:start], hidden if isinstance(hidden, str) else to_text(hidden)]
            position = end
        return "".join(pieces) + text[position:]

    return _changed(data, notes, true, paths, where)


def _changed(
    data: Any, notes: Notes, change: Callable[[str, list[Mask], str], Any], paths: Paths, where: str
) -> Any:
    if not paths:
        return data
    if "report" in notes and not (paths := [path for path in paths if path]):
        report = Report(data)
        report.notes = {**notes, "report": True}
        return report
    if "unnoted" in notes:
        if isinstance(data, Sequence) and not isinstance(data, str | list):
            # A row set is passed on by reference, which has no room for the note. So it opens whole, or not.
            first_masked = next((row for row in data if MASK in to_text(row)), None)
            _changed(first_masked, notes, change, EVERYWHERE, where)
        notes = _presumed(data, notes)
    if "text" in notes:
        return change(data, _read(notes["text"]), where)
    inner = notes.get("in")
    if not inner:
        return data
    whole, is_list = () in paths, isinstance(data, list)
    below: dict[str, list[tuple[str | int, ...]]] = {}
    for first, *rest in () if whole else paths:
        from_end = is_list and isinstance(first, int) and first < 0
        below.setdefault(str(len(data) + int(first) if from_end else first), []).append(tuple(rest))
    names = {}
    # A name that is asked for and not shown may be behind a mask.
    if not is_list and (whole or any(each not in data or "name" in inner.get(each, ()) for each in below)):
        for shown in (shown for shown, note in inner.items() if "name" in note):
            names[shown] = change(shown, _read(inner[shown]["name"]), f"{where}.{shown}".lstrip("."))
    copy = data.copy()
    for shown in inner if whole else {*names, *filter(inner.__contains__, below)}:
        if onward := EVERYWHERE if whole else below.get(names.get(shown, shown)):
            key = int(shown) if is_list else shown
            copy[key] = _changed(data[key], inner[shown], change, onward, f"{where}.{shown}".lstrip("."))
    return {names.get(shown, shown): member for shown, member in copy.items()} if names else copy


def _presumed(data: Any, notes: Notes) -> Notes:
    """In place of `unnoted`: the notes of a text, or that note on each part. True notes are kept."""
    if isinstance(data, str):
        return _spelled(data, notes, "text")
    inner = {}
    for name in (str(name) for name, _ in _parts(data)):
        own = notes.get("in", {}).get(name, {})
        inner[name] = {"unnoted": True, **own, **_spelled(name, own, "name")}
    return {"in": inner}


def _spelled(text: str, notes: Notes, kind: str) -> Notes:
    masks = {found.start(): Mask(*found.span(), UNNOTED) for found in re.finditer(re.escape(MASK), text)}
    masks |= {mask.start: mask for mask in _read(notes.get(kind, []))}
    return {kind: _written(sorted(masks.values()))} if masks else {}
