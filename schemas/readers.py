"""Reads a record by the schema that it was written with, and builds today's classes from it."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import IO, Any

from fastavro import parse_schema, schemaless_reader
from fastavro.schema import to_parsing_canonical_form

from .shapes import attribute_of

Build = Callable[[Any], Any]
Makers = Mapping[str, Callable[..., object]]
"""What builds a record from its fields, by the last part of the record's name."""


class Reader:
    def __init__(self, avro: dict[str, Any], makers: Makers) -> None:
        # The canonical form has no logical types, so times stay the integers that the core uses.
        bare = json.loads(to_parsing_canonical_form(avro), object_hook=_with_python_names)
        self._parsed = parse_schema(bare)
        self._makers = makers
        self._records: dict[str, Build] = {}
        self.build = self._record(bare)

    def read(self, source: IO[bytes]) -> Any:
        """The record as plain data, for `build`."""
        return schemaless_reader(source, self._parsed, None, return_record_name=True)

    def _record(self, avro: dict[str, Any]) -> Build:
        make = self._makers[avro["name"].rpartition(".")[2]]
        compound: list[tuple[str, Build]] = []

        def build(record: dict[str, Any]) -> object:
            for name, build_field in compound:
                record[name] = build_field(record[name])
            return make(**record)

        self._records[avro["name"]] = build  # first, since a record may hold more of its kind
        compound += [(each["name"], how) for each in avro["fields"] if (how := self._builder(each["type"]))]
        return build

    def _builder(self, avro: Any) -> Build | None:
        """None if the data needs no building."""
        records = self._records
        match avro:
            case {"type": "record"}:
                return self._record(avro)
            case {"type": "array", "items": items}:
                item = self._builder(items)
                return (lambda data: tuple(map(item, data))) if item else tuple
            case {"type": "map", "values": values}:
                value = self._builder(values)
                return (lambda data: {key: value(each) for key, each in data.items()}) if value else None
            case [*branches]:
                builders = [how for how in map(self._builder, branches) if how]
                if not builders:
                    return None
                if builders[0] in records.values():  # a record in a union is read as its name and its fields
                    return lambda data: data and records[data[0]](data[1])
                return lambda data: None if data is None else builders[0](data)
            case name:
                return records.get(name)


def _with_python_names(node: dict[str, Any]) -> dict[str, Any]:
    for field in node.get("fields", ()):
        field["name"] = sys.intern(attribute_of(field["name"]))
    return node
