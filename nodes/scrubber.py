"""Finds secrets in what is about to be recorded, plain or encoded, and masks them.

A secret of eight characters or more is masked wherever it occurs. A shorter one is masked only where it
stands as a word of its own, so that the secret `test` leaves `latest` alone.
"""

import re
from base64 import b64encode
from collections.abc import Iterable
from functools import cached_property, lru_cache
from html.entities import codepoint2name
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from .jsontext import decode, to_text

MASK = "[secret]"
SHORTEST_SECRET = 4
DISTINCT_FROM = 8

URL_PASSWORD = re.compile(r"(://[^\s/:]{0,256}:)([^\s/]{1,2048})(?=@)")
_SCHEME_AND_TOKEN = re.compile(r"(?:Bearer|Basic|Token) (\S+)", re.IGNORECASE)
_PLAIN_RUN = re.compile("[A-Za-z0-9]+")
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt]))"
_WORD_END = "(?![A-Za-z0-9])"
_BASE64 = r"[\w+/=%-]"
_OTHER_SPELLINGS = {
    " ": r"\+",
    "'": "&apos;|''",
    "\n": r"\\{1,8}n|\r\n",
    "\r": r"\\{1,8}r",
    "\t": r"\\{1,8}t",
}


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _spellings(character: str) -> str:
    """A pattern for a character as URLs, JSON, HTML and Python's `repr` may write it, also twice over."""
    if character.isascii() and character.isalnum():
        return character
    point = ord(character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in _bytes(character)),
        "".join(rf"\\{{1,8}}x{byte:02x}" for byte in _bytes(character)),
        "".join(rf"\\{{1,8}}u{unit}" for unit in units),
        rf"\\{{1,8}}x{point:02x}",
        f"&(?:amp;)?(?:#0*{point}|#x0*{point:x}|{codepoint2name.get(point, '#')});",
        *filter(None, [_OTHER_SPELLINGS.get(character)]),
    ]
    return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,7}}{re.escape(character)})"


def _base64_pattern(text: str) -> str:
    url_safe = {"+": "-", "/": "_"}
    return "".join(f"(?:{_spellings(each)}|{url_safe[each]})" if each in url_safe else each for each in text)


class _Secret:
    def __init__(self, text: str) -> None:
        self.text = text
        content = _bytes(text)
        # A far side may echo a whole form or JSON body in base64, with the secret escaped inside it.
        escaped = quote(content, safe=""), quote_plus(content), to_text(text)[1:-1]
        # The characters that the secret alone decides, at each of the three places in a base64 group.
        self._cores = [
            b64encode(bytes(shift) + form).decode()[(shift * 8 + 5) // 6 : (shift + len(form)) * 8 // 6]
            for form in dict.fromkeys([content, *map(_bytes, escaped)])
            for shift in range(3)
        ]
        hexadecimal = [content.hex(), "%" + content.hex("%")]
        self._hexadecimal = list(dict.fromkeys([*hexadecimal, *map(str.upper, hexadecimal)]))
        # No escape changes letters and digits, so a text with none of these cannot hold the secret.
        runs = [max(_PLAIN_RUN.findall(form), key=len, default="") for form in (text, *self._cores)]
        self.needles = (*runs, *self._hexadecimal)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        plain = "".join(map(_spellings, self.text))
        cores = "|".join(map(_base64_pattern, self._cores))
        encoded = "|".join(self._hexadecimal)
        if len(self.text) >= DISTINCT_FROM:
            return re.compile(f"{plain}|{encoded}|(?:{cores})(?:[A-Za-z0-9]=+)?")
        alone = _base64_pattern(b64encode(_bytes(self.text)).decode().rstrip("="))
        in_basic_auth = f"(?<=Basic ){_BASE64}{{0,512}}(?:{cores}){_BASE64}*"
        return re.compile(f"{in_basic_auth}|{_WORD_START}(?:{plain}|{encoded}|{alone}=*){_WORD_END}")


@lru_cache(maxsize=1024)
def _secret(text: str) -> _Secret:
    return _Secret(text)


def _with_parts(secret: str) -> list[str]:
    """The secret, and the parts of it that travel by themselves."""
    parts = [secret, secret.strip()]
    if found := URL_PASSWORD.search(secret):
        parts += [found[2], unquote(found[2])]
    if found := _SCHEME_AND_TOKEN.fullmatch(secret):
        parts.append(found[1])
    return parts


class Scrubber:
    """An unchanging set of secrets."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = frozenset(
            part for secret in secrets for part in _with_parts(secret) if len(part) >= SHORTEST_SECRET
        )
        # Longest first, so that a secret inside another does not leave the rest of that one standing.
        self._ordered = [_secret(text) for text in sorted(self.secrets, key=lambda text: (-len(text), text))]

    def including(self, secret: str) -> "Scrubber":
        return self if secret in self.secrets else Scrubber([*self.secrets, secret])

    def text(self, text: str) -> str:
        return _masked(text, self._suspects(text))

    def json(self, text: str) -> str:
        """A JSON text with secrets masked in its strings, keys and integers."""
        suspects = self._ordered and self._suspects(text)
        return to_text(_masked_data(decode(text), suspects)) if suspects else text

    def prose(self, text: str) -> str:
        """Like `text`, for a message: it may quote just the start or the end of a secret, or a password."""
        text = URL_PASSWORD.sub(rf"\1{MASK}", self.text(text))
        for secret in self._ordered:
            if len(secret.text) > DISTINCT_FROM and "://" not in secret.text:
                text = _without_start(text, secret.text, MASK)
                text = _without_start(text[::-1], secret.text[::-1], MASK[::-1])[::-1]
        return text

    def _suspects(self, text: str) -> list[_Secret]:
        return [secret for secret in self._ordered if any(map(text.__contains__, secret.needles))]


def _masked(text: str, suspects: list[_Secret]) -> str:
    for secret in suspects:
        if len(text) >= len(secret.text) and any(map(text.__contains__, secret.needles)):
            # The secret `secret` must not be found again in its own mask.
            pieces = text.split(MASK) if secret.text in MASK else [text]
            text = MASK.join(secret.pattern.sub(MASK, piece) for piece in pieces)
    return text


def _masked_data(data: Any, suspects: list[_Secret]) -> Any:
    if isinstance(data, str):
        return _masked(data, suspects)
    if isinstance(data, list):
        return [_masked_data(element, suspects) for element in data]
    if isinstance(data, dict):
        members = {}
        for name, member in data.items():
            shown = _masked(name, suspects)
            while shown != name and (shown in members or shown in data):  # no member may replace another
                shown += "'"
            members[shown] = _masked_data(member, suspects)
        return members
    if type(data) is int and _masked(str(data), suspects) != str(data):
        return MASK
    return data


def _without_start(text: str, secret: str, mask: str) -> str:
    kept = []
    while (position := text.find(secret[:DISTINCT_FROM])) >= 0:
        kept += [text[:position], mask]
        text = text[position + common_start(text[position : position + len(secret)], secret) :]
    return "".join(kept) + text


def common_start(one: str, other: str) -> int:
    """How many characters two texts share at their start."""
    differences = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
