"""Between a file's bytes and its text, where a codec would change the text without a word."""

import codecs
from typing import Annotated

from pydantic import AfterValidator

# The longer marks first: UTF-32's begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: ("utf-32", "utf-32-le"),
    codecs.BOM_UTF32_BE: ("utf-32", "utf-32-be"),
    codecs.BOM_UTF8: ("utf-8", "utf-8-sig"),
    codecs.BOM_UTF16_LE: ("utf-16", "utf-16-le"),
    codecs.BOM_UTF16_BE: ("utf-16", "utf-16-be"),
}


def text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding; try utf-8, windows-1252 or utf-16") from None
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(text_encoding)]


def marked_encoding(start: bytes) -> str | None:
    return next((names[0] for mark, names in _MARKS.items() if start.startswith(mark)), None)


def contradiction(start: bytes, encoding: str) -> str | None:
    """What to say if a file begins with the byte-order mark of another encoding."""
    names = next((names for mark, names in _MARKS.items() if start.startswith(mark)), None)
    if names and encoding not in names:
        return f"the file is marked as {names[0].upper()}, not {encoding}; set `encoding: {names[0]}`"
    return None


def refuse_lookalikes(text: str, encoding: str) -> None:
    """Some codecs write another character for one that they lack, as Shift JIS writes \\ for ¥."""
    if encoding.startswith("utf"):
        return
    for character in sorted(set(text)):
        if character.encode(encoding, "ignore").decode(encoding, "ignore") not in ("", character):
            position = text.index(character)
            reason = "it would become another character"
            raise UnicodeEncodeError(encoding, text, position, position + 1, reason)
