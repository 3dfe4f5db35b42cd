"""Which format version a class is written in, and the schemas of earlier versions.

A class keeps its schema until it changes. It then has one in the newest version, and what was stored
before is still read by the committed file of its own version.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from ..core.commands import Command
from .avro import EARLIER, FIRST, NEWEST, schema
from .shapes import with_parts
from .upcasting import UPCASTERS

SAMPLES = "samples.txt"
_FOLDER = Path(__file__).parent


def file_stem(kind: type) -> str:
    return f"commands/{kind.__name__}" if issubclass(kind, Command) else kind.__name__


def without_docs(text: str) -> dict[str, Any]:
    bare: dict[str, Any] = json.loads(
        text, object_hook=lambda node: {key: part for key, part in node.items() if key != "doc"}
    )
    return bare


def entries(listing: str) -> dict[str, str]:
    return dict(line.split() for line in listing.splitlines())


def earlier_schema(header: bytes) -> dict[str, Any] | None:
    """The one with this header. Its sample says so sooner than a fingerprint is taken."""
    for version in EARLIER:
        for stem, sample in entries((_FOLDER / version / SAMPLES).read_text("utf-8")).items():
            if sample.startswith(header.hex()):
                return _committed(version, stem)
    return None


def _committed(version: str, stem: str) -> dict[str, Any] | None:
    path = _FOLDER / version / f"{stem}.avsc"
    return without_docs(path.read_text("utf-8")) if path.exists() else None


@cache
def version_of(kind: type) -> str:
    """What is written today must not be upcast, so an upcaster counts as a change."""
    upcast = any(each.__name__ in UPCASTERS for each in with_parts([kind]))
    versions = (version for version in EARLIER if not (upcast and version == FIRST))
    return next(
        (each for each in versions if _committed(each, file_stem(kind)) == schema(kind, each)), NEWEST
    )
