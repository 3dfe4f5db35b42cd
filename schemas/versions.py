"""Which format version a class is written in, and the schemas of version 1.

A class keeps its schema until it changes. It then has one in the newest version, and what was stored
before is still read by the committed file of its own version.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from ..core.commands import Command
from .avro import FIRST, NEWEST, schema
from .shapes import with_parts
from .upcasting import UPCASTERS

SAMPLES = "samples.txt"
_FOLDER = Path(__file__).parent / FIRST


def file_stem(kind: type) -> str:
    return f"commands/{kind.__name__}" if issubclass(kind, Command) else kind.__name__


def without_docs(text: str) -> dict[str, Any]:
    bare: dict[str, Any] = json.loads(
        text, object_hook=lambda node: {key: part for key, part in node.items() if key != "doc"}
    )
    return bare


def entries(listing: str) -> dict[str, str]:
    return dict(line.split() for line in listing.splitlines())


def first_stem(header: bytes) -> str | None:
    """Of the schema of version 1 with this header. Its sample says so sooner than a fingerprint is taken."""
    samples = entries((_FOLDER / SAMPLES).read_text("utf-8"))
    return next((stem for stem, sample in samples.items() if sample.startswith(header.hex())), None)


def first_schema(stem: str) -> dict[str, Any] | None:
    path = _FOLDER / f"{stem}.avsc"
    return without_docs(path.read_text("utf-8")) if path.exists() else None


@cache
def version_of(kind: type) -> str:
    """What is written today must not be upcast, so an upcaster counts as a change."""
    upcast = any(each.__name__ in UPCASTERS for each in with_parts([kind]))
    return NEWEST if upcast or first_schema(file_stem(kind)) != schema(kind, FIRST) else FIRST
