"""A file as data, `{filename, contentType, base64}`, which is how a webhook brings one.

No setting takes both such a file and a path. A sender who put text in the file's place would otherwise
choose which of the engine's files is sent.
"""

import re
from base64 import b64decode, b64encode
from typing import Any, Self

from pydantic import BeforeValidator

from ...interface import Config, NodeError
from .names import safe_name

BYTES = "application/octet-stream"

_KEYS = {"filename", "contentType", "base64"}
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+ *(;[ -~]*)?", re.ASCII)
_AS_TEXT = tuple(f'{start}{{"{key}":' for start in ("", "[") for key in _KEYS)


class DataFile(Config):
    """A file as data, as a webhook brings it."""

    filename: str
    content_type: str
    base64: str
    """Its bytes."""

    @classmethod
    def of(cls, data: Any) -> Self | None:
        """The file, if the data is one and nothing more."""
        if isinstance(data, dict) and data.keys() == _KEYS and all(type(data[key]) is str for key in _KEYS):
            return cls.model_validate(data)
        return None

    @property
    def name(self) -> str:
        return safe_name(self.filename) or "file"

    @property
    def media_type(self) -> str:
        """Fit for a header, whatever its sender wrote."""
        return self.content_type.strip() if _MEDIA_TYPE.fullmatch(self.content_type) else BYTES

    def content(self) -> bytes:
        """A large file takes a while, so it belongs in a thread."""
        try:
            return b64decode("".join(self.base64.split()), validate=True)
        except ValueError as error:
            message = f"the `base64` of the file {self.name} is not base64: {error}"
            raise NodeError("data", "BAD_FILE", message, effect="none") from None


def as_data(filename: str, content_type: str, content: bytes) -> dict[str, str]:
    return {"filename": filename, "contentType": content_type, "base64": b64encode(content).decode()}


def paths_only(instead: str) -> BeforeValidator:
    """For a setting of paths, to say where a file that is data belongs."""

    def holds_file(value: object) -> bool:
        if isinstance(value, str):  # an expression in a path gives text
            return value.startswith(_AS_TEXT)
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return DataFile.of(value) is not None or any(map(holds_file, parts))

    def refuse(value: object) -> object:
        if holds_file(value):
            raise ValueError(f"this takes paths; a file that is data goes in {instead}")
        return value

    return BeforeValidator(refuse)
