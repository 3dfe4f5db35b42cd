"""Finds secrets in what is about to be recorded, plain or encoded, and masks them.

A secret of eight characters or more is masked wherever it occurs. A shorter one is masked only where it
stands as a word of its own, so that the secret `test` leaves `latest` alone.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from functools import cached_property, lru_cache
from html.entities import codepoint2name
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from ...core.values import MASK, Inline, Masked
from ...nodes.jsontext import decode, to_text
from .links import KEY_NAME, PATH, TOKEN_START, Links
from .masks import Mask, as_members, masked, noted, with_masks
from .seals import NOT_KEPT, Key, Seal, seal

SHORTEST_SECRET = 4
DISTINCT_FROM = 8
UNIVERSAL_FROM = 12
"""From this length on, data does not hold a secret by chance."""

URL_PASSWORD = re.compile(r"(://[^\s/:]{0,256}:)([^\s/]{1,2048})(?=@)")
_SCHEME_AND_TOKEN = re.compile(r"(?:Bearer|Basic|Token) (\S+)", re.IGNORECASE)
_PLAIN_RUN = re.compile("[A-Za-z0-9]+")
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt]))"
_WORD_END = "(?![A-Za-z0-9])"
_BASE64 = r"[\w+/=%-]"
_SOFT_BREAK = r"(?:=\r?\n)?"
_TOKEN_PIECE = re.compile(rb"[a-z2-7=\r\n]{24}")
_OTHER_SPELLINGS = {
    " ": r"\+",
    "'": "&apos;|''",
    "\n": r"\\{1,8}n|\r\n",
    "\r": r"\\{1,8}r",
    "\t": r"\\{1,8}t",
}


def worth_seeking(survey: Mapping[str, str], named: Iterable[str] = ()) -> dict[str, str]:
    """The secrets that are named, in any case, and every other that is too long to match data by chance."""
    own = {name.upper() for name in named}
    return {name: text for name, text in survey.items() if len(text) >= UNIVERSAL_FROM or name.upper() in own}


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


def _base64_cores(forms: Iterable[bytes]) -> list[str]:
    """The characters that each form alone decides, at each of the three places in a base64 group."""
    return [
        b64encode(bytes(shift) + form).decode()[(shift * 8 + 5) // 6 : (shift + len(form)) * 8 // 6]
        for form in dict.fromkeys(forms)
        for shift in range(3)
    ]


class _Secret:
    def __init__(self, text: str) -> None:
        self.text = text
        content = _bytes(text)
        # A far side may echo a whole form or JSON body in base64, with the secret escaped inside it.
        escaped = quote(content, safe=""), quote_plus(content), to_text(text)[1:-1]
        self._cores = _base64_cores([content, *map(_bytes, escaped)])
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

    def places(self, text: str) -> Iterator[tuple[int, int]]:
        if len(text) >= len(self.text) and any(map(text.__contains__, self.needles)):
            # The secret `secret` must not be found again in its own mask.
            searched = text.replace(MASK, "\0" * len(MASK)) if self.text in MASK else text
            yield from (found.span() for found in self.pattern.finditer(searched))

    def quotations(self, text: str) -> Iterator[tuple[int, int]]:
        """Where the text has just the start or the end of the secret."""
        if len(self.text) > DISTINCT_FROM and "://" not in self.text:
            yield from _starts(text, self.text)
            for start, end in _starts(text[::-1], self.text[::-1]):
                yield len(text) - end, len(text) - start


class _AnyLink(_Secret):
    """A far side may give a link back to another step than the one that sent it, and to another run.

    A reply to a mail brings it in a file, and cut anywhere by the line breaks of quoted-printable. No token
    can be completed without its first characters, so in base64 those are enough to hide.
    """

    def __init__(self) -> None:
        starts = (TOKEN_START, PATH[-8:] + TOKEN_START[0])  # one line break spares one of them
        self._cores = _base64_cores(map(str.encode, starts))
        self.text, self.needles = TOKEN_START, (*starts, *self._cores)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        plain = _SOFT_BREAK.join([*TOKEN_START, f"(?:[a-z2-7]{_SOFT_BREAK}){{19,}}[a-z2-7]"])
        cores = "|".join(map(_base64_pattern, self._cores))
        return re.compile(rf"{plain}|(?:{cores})(?P<encoded>(?:\s{{0,2}}[A-Za-z0-9+/]){{52}})")

    def places(self, text: str) -> Iterator[tuple[int, int]]:
        if any(map(text.__contains__, self.needles)):
            for found in self.pattern.finditer(text):
                if not found["encoded"] or _encodes_token("".join(found["encoded"].split())):
                    yield found.span()


def _encodes_token(text: str) -> bool:
    """A large file may have a core by chance."""
    return any(_TOKEN_PIECE.search(b64decode(text[shift : shift + 48])) for shift in range(4))


_ANY_LINK = _AnyLink()
_secret = lru_cache(maxsize=1024)(_Secret)


def _with_parts(secret: str) -> list[str]:
    """The secret, and the parts of it that travel by themselves."""
    parts = [secret, secret.strip()]
    if found := URL_PASSWORD.search(secret):
        parts += [found[2], unquote(found[2])]
    if found := _SCHEME_AND_TOKEN.fullmatch(secret):
        parts.append(found[1])
    return parts


class Scrubber:
    """An unchanging set of secrets. What it masks can be restored if it comes from those that are `named`."""

    def __init__(
        self, secrets: Iterable[str] = (), named: Mapping[str, str] | None = None, links: Links | None = None
    ) -> None:
        self._links = links
        self._keys: dict[str, Key] = {}
        self._seals: dict[str, Seal] = {}  # of texts that came out of one
        self._ordered: list[_Secret] = [_ANY_LINK] if links else []
        self._sent: Collection[str] = ()
        for name, secret in sorted((named or {}).items()):
            self._add(secret, ((name, secret),))
        for secret in secrets:
            self._add(secret, ())

    def _add(self, secret: str, key: Key) -> None:
        for part in _with_parts(secret):
            if len(part) >= SHORTEST_SECRET:
                if part not in self._keys:
                    self._ordered.append(_secret(part))
                self._keys[part] = self._keys.get(part) or key

    def including(self, secret: str, key: Key = (), sealed: Seal | None = None) -> "Scrubber":
        is_known = secret in self._keys and (self._keys[secret] or not key)
        if (is_known or len(secret) < SHORTEST_SECRET) and (sealed is None or secret in self._seals):
            return self
        wider = copy(self)
        wider._keys, wider._ordered = self._keys.copy(), self._ordered.copy()
        wider._add(secret, key)
        if sealed is not None:
            wider._seals = {**self._seals, secret: sealed}
        return wider

    def answering(self, sent: Collection[str]) -> "Scrubber":
        """For what comes from a party that has the secrets of these names, and may repeat them."""
        other = copy(self)
        other._sent = sent
        return other

    def may_be_chance(self, seal: Seal) -> bool:
        """Whether its secrets are so short that it may hide ordinary data."""
        lengths = [len(text) for key in self._keys.values() for name, text in key if name in seal.secrets]
        return bool(lengths) and max(lengths) < UNIVERSAL_FROM

    def __bool__(self) -> bool:
        return bool(self._ordered)

    def may_find(self, text: str) -> bool:
        """A quick look, which is sure only if it says no."""
        return bool(self._suspects(text))

    def text(self, text: str) -> str:
        return self._masked(text, self._ordered, seals=False)

    def prose(self, text: str, *, seals: bool = False) -> str:
        """Like `text`, for a message: it may quote just the start or the end of a secret, or a password."""
        return self._masked(text, self._ordered, seals, prose=True)

    def json(self, text: str) -> str:
        """A JSON text with secrets masked in its strings, keys and integers."""
        suspects = self._ordered and self._suspects(text)
        return to_text(self._data(decode(text), suspects, seals=False)) if suspects else text

    def value(self, text: str) -> Inline | Masked:
        """Like `json`, with the notes by which a step gets back what was masked."""
        suspects = self._ordered and self._suspects(text)
        if not suspects:
            return Inline(text)
        data = self._data(decode(text), suspects, seals=True)
        return noted(data, to_text(data))

    def data(self, data: Any, *, prose: bool = False) -> Any:
        """JSON data with texts that carry their masks."""
        return self._data(data, self._ordered, True, prose)

    def _suspects(self, text: str) -> list[_Secret]:
        return [secret for secret in self._ordered if any(map(text.__contains__, secret.needles))]

    def _data(self, data: Any, suspects: list[_Secret], seals: bool, prose: bool = False) -> Any:
        if isinstance(data, str):
            return self._masked(data, suspects, seals, prose)
        if isinstance(data, list):
            return [self._data(element, suspects, seals, prose) for element in data]
        if isinstance(data, dict):
            return as_members(
                (self._masked(name, suspects, seals), self._data(member, suspects, seals, prose))
                for name, member in data.items()
            )
        if type(data) is int and (found := self._found(digits := str(data), suspects)):
            key = _union(key for _, _, key in found) if seals else ()
            return with_masks(MASK, [Mask(0, len(MASK), seal(digits, key))])
        return data

    def _masked(self, text: str, suspects: list[_Secret], seals: bool, prose: bool = False) -> str:
        found = self._found(text, suspects, prose)
        if not found:
            return text
        hidden = (
            Mask(start, end, self._sealed(text[start:end], key) if seals else NOT_KEPT)
            for start, end, key in found
        )
        return masked(text, hidden)

    def _sealed(self, piece: str, key: Key) -> Seal:
        if known := self._seals.get(piece):
            return known
        # A secret that is an address is in every link of its server.
        is_echo = len(piece) >= UNIVERSAL_FROM and "://" not in piece
        is_echo = is_echo and any(name in self._sent and len(text) >= UNIVERSAL_FROM for name, text in key)
        return seal(to_text(piece), key)._replace(origin="echo" if is_echo else "")

    def _key_of(self, secret: _Secret) -> Key:
        return (
            ((KEY_NAME, self._links.key),) if self._links and secret is _ANY_LINK else self._keys[secret.text]
        )

    def _found(self, text: str, suspects: list[_Secret], prose: bool = False) -> list[tuple[int, int, Key]]:
        """The parts to hide, in order. Those that overlap are one, which takes all their secrets to open."""
        places = [(*place, self._key_of(each)) for each in suspects for place in each.places(text)]
        if prose:
            places += [(*at, self._key_of(each)) for each in suspects for at in each.quotations(text)]
            places += [(*found.span(2), ()) for found in URL_PASSWORD.finditer(text) if found[2] != MASK]
        apart: list[tuple[int, int, Key]] = []
        for start, end, key in sorted(places):
            if apart and start < apart[-1][1]:
                first, last, other = apart.pop()
                start, end, key = first, max(end, last), _union([key, other])
            apart.append((start, end, key))
        return apart


def _union(keys: Iterable[Key]) -> Key:
    return tuple(sorted({each for key in keys for each in key}))


def _starts(text: str, secret: str) -> Iterator[tuple[int, int]]:
    end = 0
    while (start := text.find(secret[:DISTINCT_FROM], end)) >= 0:
        end = start + common_start(text[start : start + len(secret)], secret)
        yield start, end


def common_start(one: str, other: str) -> int:
    """How many characters two texts share at their start."""
    differences = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
