"""A webhook's body or query as data. What cannot be read as it was meant is refused, never guessed at."""

import codecs
import mimetypes
import re
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from email.message import Message
from functools import lru_cache
from quopri import decodestring
from typing import Any
from urllib.parse import parse_qsl, unquote

from multipart import MultipartError, MultipartSegment, PushMultipartParser

from ...nodes.builtin.files.data import BYTES, as_data
from ...nodes.builtin.files.names import disposition_name, safe_name
from ...nodes.jsontext import UnfitJsonError, decode_received
from ..answers import ProblemError

MAX_FIELDS = 10_000

_FORM = "application/x-www-form-urlencoded"
_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
_MEDIA_TYPE = re.compile(rf"{_TOKEN}/{_TOKEN}")
_QUOTED = re.compile(r'"(?:\\"(?!;|$)|[^"])*+"')
_OPTION = re.compile(rf'\s*({_TOKEN})\s*=\s*({_TOKEN}|"")\s*')
# These are files even if their bytes happen to be text, so that a workflow always gets the same shape.
_BINARY = re.compile(
    r"(?!.*\+(xml|json)$)((image|audio|video|font|model|message|binary)/|application/"
    r"(octet-stream|pdf|msword|cbor|(x-)?(g?zip|tar|protobuf|msgpack)"
    r"|vnd\.(msgpack|ms-|openxmlformats-|oasis\.opendocument\.)))"
)
# Python's own codecs, of which the first two take minutes for a large body.
_NO_CHARSETS = ("punycode", "idna", "unicode-escape", "raw-unicode-escape")
_MARKS = {
    "utf-16": (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE),
    "utf-32": (codecs.BOM_UTF32_BE, codecs.BOM_UTF32_LE),
}


def body_of(content: bytes, content_type: str, disposition: str = "") -> Any:
    kind, charset, boundary = _media_type(content_type)
    if kind == "multipart/form-data":
        return _gathered(_field(part, data, charset) for part, data in _parts(content, boundary, charset))
    if kind == _FORM or kind.startswith("text/") or kind.endswith(("/json", "+json", "/xml", "+xml")):
        text = _text(content, charset, "body")
    elif (readable := _text_unless_file(content, kind, charset)) is None:
        return as_data(disposition_name(disposition) or _name("body", kind), content_type or BYTES, content)
    else:
        text = readable
    if kind.endswith(("/json", "+json")):
        try:
            return _json(text)
        except ValueError as error:
            raise _malformed(f"The body is not JSON: {error}.") from None
    # `curl -d '{...}'` calls its JSON a form.
    if kind in ("", _FORM) and text.lstrip().startswith(("{", "[")):
        try:
            return _json(text)
        except ValueError as error:
            if kind:
                raise _malformed(f"The body is neither a form nor JSON: {error}.") from None
    return form_of(content, charset, "form") if kind == _FORM else text


def form_of(content: bytes, charset: str, what: str) -> dict[str, Any]:
    text = _text(content, charset, what)
    try:
        return _gathered(parse_qsl(text, True, encoding=charset, errors="strict", max_num_fields=MAX_FIELDS))
    except UnicodeError:
        raise _malformed(f"The {what} is not {charset} text.") from None
    except ValueError:
        raise _too_many_fields() from None


@lru_cache(maxsize=64)
def _media_type(content_type: str) -> tuple[str, str, str]:
    """The type, its charset and its boundary."""
    kind = content_type.partition(";")[0].strip().lower()
    if kind and not _MEDIA_TYPE.fullmatch(kind):
        raise _malformed(f"Content-Type must be one type, such as application/json, not {kind[:80]!r}.")
    header = Message()
    header["content-type"] = content_type
    return kind, header.get_content_charset("utf-8"), header.get_boundary("")


def _codec(charset: str) -> str:
    try:
        if (name := codecs.lookup(charset).name) not in _NO_CHARSETS:
            "".encode(name)  # some codecs are not for text
            return name
    except (LookupError, ValueError):
        pass
    raise ProblemError(415, "unsupported-charset", f"The charset {charset[:40]!r} is unknown.")


def _text(content: bytes, charset: str, what: str) -> str:
    codec = _codec(charset)
    if content and not content.startswith(_MARKS.get(codec, b"")):
        raise _malformed(f"The {what} has no byte-order mark. Name its charset as {codec}le or {codec}be.")
    try:
        return content.decode(codec).removeprefix("\ufeff")
    except ValueError:
        hint = "" if what == "query" else f" Name its charset in Content-Type, or send a file as {BYTES}."
        raise _malformed(f"The {what} is not {charset} text.{hint}") from None


def _text_unless_file(content: bytes, kind: str, charset: str) -> str | None:
    if not _BINARY.match(kind):
        with suppress(ProblemError):
            text = _text(content, charset, "body")
            # Much binary data is valid UTF-8, but it is rarely without a zero.
            return text if "\0" not in text or kind.startswith("text/") else None
    return None


def _name(stem: str, kind: str) -> str:
    """For a file that came without one."""
    return safe_name(stem + (mimetypes.guess_extension(kind) or ""))


def _gathered(fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that comes more than once has a list."""
    lists: dict[str, list[Any]] = {}
    for name, value in fields:
        lists.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in lists.items()}


def _json(text: str) -> Any:
    try:
        return decode_received(text)
    except UnfitJsonError as error:
        raise _malformed(f"The body {error}.") from None


# Multipart forms


def _parts(content: bytes, boundary: str, charset: str) -> list[tuple[MultipartSegment, bytes]]:
    parts: list[tuple[MultipartSegment, bytearray]] = []
    try:
        with PushMultipartParser(boundary, header_charset=_codec(charset)) as parser:
            for event in parser.parse(content):
                if isinstance(event, MultipartSegment):
                    if len(parts) == MAX_FIELDS:
                        raise _too_many_fields()
                    parts.append((event, bytearray()))
                elif event is not None:
                    parts[-1][1].extend(event)
    except MultipartError as error:
        raise _malformed(f"The body is not a whole multipart form: {error.args[0]}.") from None
    return [(part, bytes(data)) for part, data in parts]


def _field(part: MultipartSegment, sent: bytes, charset: str) -> tuple[str, Any]:
    options = _bare_options(part["Content-Disposition"])
    name, filename = part.name or "", part.filename
    what = f"field {name[:80]!r}"
    data = _transferred(sent, part.header("Content-Transfer-Encoding", "binary").strip().lower(), what)
    if "filename*" in options:
        filename = _extended(options["filename*"], what)
    kind = part.content_type or ("text/plain" if filename is not None else BYTES)
    if filename is None:
        text = _text_unless_file(data, part.content_type or "text/plain", part.charset or charset)
        if text is not None:
            return name, text
        filename = _name(name, kind)
    # Without its charset or its boundary, the file could not be read.
    whole = part.charset or kind.startswith("multipart/")
    return name, as_data(filename, part["Content-Type"] if whole else kind, data)


def _bare_options(disposition: str) -> dict[str, str]:
    """The options, with quoted values emptied. The parser cuts `name=a[0]` short, and skips `filename*`."""
    pieces = _QUOTED.sub('""', disposition).rstrip("; ").split(";")[1:]
    found = [option for piece in pieces if (option := _OPTION.fullmatch(piece))]
    options = {option[1].lower(): option[2] for option in found}
    if len(found) < len(pieces) or "name" not in options:
        raise _malformed('Each part of a form needs its names in quotes, as in `form-data; name="a[0]"`.')
    return options


def _transferred(sent: bytes, encoding: str, what: str) -> bytes:
    if encoding in ("binary", "8bit", "7bit"):
        return sent
    if encoding == "quoted-printable":
        return decodestring(sent)
    if encoding != "base64":
        raise ProblemError(415, "unsupported-encoding", f"The {what} has an unknown transfer encoding.")
    try:
        return b64decode(b"".join(sent.split()), validate=True)
    except ValueError:
        raise _malformed(f"The {what} is not base64.") from None


def _extended(value: str, what: str) -> str:
    """RFC 8187: `charset'language'percent-encoded text`."""
    try:
        charset, _, text = value.split("'", 2)
        return unquote(text, _codec(charset), "strict")
    except ValueError:
        raise _malformed(f"The `filename*` of the {what} cannot be read.") from None


def _malformed(detail: str) -> ProblemError:
    return ProblemError(400, "malformed", detail)


def _too_many_fields() -> ProblemError:
    return ProblemError(413, "too-large", f"A form or a query takes at most {MAX_FIELDS:,} fields.")
