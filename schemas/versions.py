"""Which format version a class is written in, and the schemas that earlier releases wrote it in.

A class keeps its schema until it changes. It then has one in the newest version, and what was stored
before is still read by the committed file of its own version.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from ..core.commands import Command
from .avro import VERSIONS, schema

*EARLIER, NEWEST = VERSIONS


def file_stem(kind: type) -> str:
    return f"commands/{kind.__name__}" if issubclass(kind, Command) else kind.__name__


def without_docs(text: str) -> dict[str, Any]:
    bare: dict[str, Any] = json.loads(
        text, object_hook=lambda node: {key: part for key, part in node.items() if key != "doc"}
    )
    return bare


@cache
def earlier_schemas(kind: type) -> dict[str, dict[str, Any]]:
    paths = {version: Path(__file__).parent / version / f"{file_stem(kind)}.avsc" for version in EARLIER}
    return {
        version: without_docs(path.read_text("utf-8")) for version, path in paths.items() if path.exists()
    }


@cache
def version_of(kind: type) -> str:
    unchanged = (version for version, old in earlier_schemas(kind).items() if old == schema(kind, version))
    return next(unchanged, NEWEST)
