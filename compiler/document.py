"""Reads YAML 1.2, and so JSON, into JSON data, noting the line of each value.

The data is built from the parser's events. That gives YAML 1.2's plain types and no others (no dates,
no `1_000`), and meets each limit before the work or the memory is spent.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from ruamel.yaml import events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from ..core.exact_json import fraction_of, read_fraction
from ..core.spelling import quoted
from ..triggers.keys import name_fault
from .parsing import Parser, parse
from .problems import DefinitionError, Place, Report

SIZE_LIMIT_BYTES = 1024 * 1024
NODE_LIMIT = 1_000
NESTING_LIMIT = 100

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]+")
_ENDS_IN_ZERO = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+0")  # a price, or a version such as 2024.10
_OTHER_BASE = re.compile(r"0o[0-7]+|0x[0-9a-fA-F]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_ONE_EXPRESSION_AND_A_BREAK = re.compile(r"\$\{\{(?:(?!\$\{\{).)*\}\}\n", re.DOTALL)
_DIGIT_LIMIT = 3_000
_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", _TAG + "str")
_TAGS = (None, *_TEXT_TAGS, *(_TAG + name for name in ("int", "float", "bool", "null", "map", "seq")))


def read_document(text: str, report: Report, parser: Parser = parse) -> Any:
    try:
        return _Reader(parser(text), report).document()
    except MarkedYAMLError as error:
        report.at_hand = report.at_hand[:2]  # the parser reads ahead, so no more than that is sure
        raise _syntax_error(error, text, report) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise report.fatal(line, f"the control character U+{error.character:04X} is not allowed") from None
    except (AssertionError, ValueError, OverflowError) as error:
        # How the parser refuses a %YAML version that it does not know, and an escape past U+10FFFF.
        raise report.fatal(None, f"not valid YAML or JSON: {error}") from None
    finally:
        report.at_hand = ()


def _syntax_error(error: MarkedYAMLError, text: str, report: Report) -> DefinitionError:
    lines = text.splitlines()
    mark, begun = error.problem_mark or error.context_mark, error.context_mark
    number = min(mark.line, len(lines) - 1)
    context = (
        f", {error.context} that begins on line {begun.line + 1}" if begun and begun.line < number else ""
    )
    line, problem = lines[number], str(error.problem)
    if "\t" in line[: mark.column + 1]:
        hint = "indent with spaces, not tabs"
    elif any("\u00a0" in near for near in lines[max(number - 1, 0) : number + 1]):
        hint = "there is a no-break space on this line or the one before; use plain spaces"
    elif line.startswith("```"):
        hint = "remove the Markdown fence"
    elif "escape" in problem:
        hint = "between double quotes a backslash must be doubled; between single quotes it need not be"
    elif "${{" in line:
        hint = "put the whole value, with its ${{ }}, in quotes"
    elif "alias" in str(error.context):
        hint = "put a value that begins with * in quotes"
    else:
        hint = "check the indentation and the brackets, and put text that holds ': ' in quotes"
    return report.fatal(number + 1, f"not valid YAML or JSON: {problem}{context}", hint)


class _Reader:
    def __init__(self, stream: Iterator[Any], report: Report) -> None:
        self._events = stream
        self._report = report
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # each one's value, size and height
        self._size = 0
        self._deepest = 0

    def document(self) -> Any:
        found: list[Any] = []
        for event in self._events:
            if isinstance(event, events.NodeEvent) and not _is_blank(event):
                if found:
                    self._report.at_hand = ()
                    raise self._report.fatal(_line(event), "a second document begins here; a file holds one")
                self._report.lines[()] = _line(event)
                found.append(self._value(event, ()))
        if not found:
            raise self._report.fatal(1, "the file is empty", "a workflow needs `name` and `nodes`")
        return found[0]

    def _value(self, event: Any, place: Place) -> Any:
        self._report.at_hand = place
        if isinstance(event, events.AliasEvent):
            return self._alias(event, place)
        if event.tag not in _TAGS:
            tag = quoted(str(event.tag).replace(_TAG, "!!"))
            self._report.error(_line(event), f"the tag {tag} is not supported", "put text in quotes")
        size_before, deepest_before = self._size, self._deepest
        self._deepest = len(place)
        if isinstance(event, events.ScalarEvent):
            self._count(event, len(event.value) + 1, len(place))
            value = self._scalar(event)
        else:
            self._count(event, 1, len(place) + 1)
            value = self._mapping(place) if isinstance(event, events.MappingStartEvent) else self._list(place)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before, self._deepest - len(place)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _alias(self, event: Any, place: Place) -> Any:
        if event.anchor not in self._anchors:
            message = f"the alias {quoted('*' + event.anchor)} has no complete anchor before it"
            raise self._report.fatal(_line(event), message, "put a value that begins with * in quotes")
        value, size, height = self._anchors[event.anchor]
        self._count(event, size, len(place) + height)
        return value

    def _count(self, event: Any, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if depth > NESTING_LIMIT:
            raise self._report.fatal(_line(event), f"the nesting is deeper than the limit of {NESTING_LIMIT}")
        if self._size > SIZE_LIMIT_BYTES and self._anchors:
            message = "with its aliases written out, the definition is larger than the limit of 1 MB"
            raise self._report.fatal(_line(event), message)

    def _list(self, place: Place) -> list[Any]:
        result: list[Any] = []
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            if place == ("nodes",) and len(result) == NODE_LIMIT:
                self._report.at_hand = place
                raise too_many_nodes(self._report, _line(event))
            self._report.lines[(*place, len(result))] = _line(event)
            result.append(self._value(event, (*place, len(result))))
        return result

    def _mapping(self, place: Place) -> dict[str, Any]:
        result: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            self._report.at_hand = place
            if not isinstance(event, events.ScalarEvent):
                hint = "an expression is written '${{ … }}', with the dollar sign and in quotes"
                raise self._report.fatal(_line(event), "a key must be plain text", hint)
            key = self._text(event)
            self._count(event, len(key), len(place))
            if key in result:
                self._report.at_hand = (*place, key)
                hint = f"it is also on line {self._report.lines[(*place, key)]}"
                self._report.error(_line(event), f"duplicate key {quoted(key)}", hint)
            self._report.lines[(*place, key)] = _line(event)
            value = self._value(next(self._events), (*place, key))
            if key == "<<" and not event.style:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._report.fatal(_line(event), "`<<` takes a mapping, or a list of them")
                    merged = source | merged
            else:
                result[key] = value
            if key == "id" and len(place) == 2 and place[0] == "nodes" and (name := id_of(result)):
                self._report.owners[place] = name  # already now, as the rest may not be readable
        return merged | result

    def _text(self, event: Any) -> str:
        text: str = event.value
        try:
            # JSON spells a character past U+FFFF as two escapes, which the parser leaves apart.
            return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise self._report.fatal(_line(event), "a \\u escape is only half of a character") from None

    def _scalar(self, event: Any) -> Any:
        text = self._text(event)
        if event.style in ("|", ">") and _ONE_EXPRESSION_AND_A_BREAK.fullmatch(text):
            self._report.warning(
                _line(event),
                "this block ends in a line break, so the expression's value becomes text",
                f"begin it with `{event.style}-` to keep the value's type",
            )
        if event.tag in _TEXT_TAGS or (event.style and event.tag is None):
            return text
        if text in _WORDS:
            return _WORDS[text]
        if _FLOAT.fullmatch(text) or _OTHER_BASE.fullmatch(text) or _NOT_FINITE.fullmatch(text):
            return self._number(text, _line(event))
        return text

    def _number(self, text: str, line: int) -> int | float:
        if len(text) <= _DIGIT_LIMIT and not _NOT_FINITE.fullmatch(text):
            if _OTHER_BASE.fullmatch(text):
                return int(text, 0)
            if _INTEGER.fullmatch(text):
                if text.startswith(("0", "+")) and text != "0":
                    message = f"{quoted(text)} is read as the number {int(text)}"
                    self._report.warning(line, message, "put it in quotes to keep it as written")
                return int(text)
            with suppress(ArithmeticError):
                number = read_fraction(text) if _ENDS_IN_ZERO.fullmatch(text) else fraction_of(Decimal(text))
                if math.isfinite(number):
                    return number
        self._report.error(line, f"{quoted(text)} is not a number that JSON can hold", "put text in quotes")
        return 0


def id_of(entry: Any) -> str | None:
    """That of an entry of `nodes`, if it has one that can be used."""
    name = entry.get("id") if isinstance(entry, dict) else None
    return name if isinstance(name, str) and name_fault(name) is None else None


def too_many_nodes(report: Report, place: Place | int) -> DefinitionError:
    hint = "move a part into a workflow of its own, and call it with run-workflow"
    return report.fatal(place, f"the definition has more than the limit of {NODE_LIMIT:,} nodes", hint)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _is_blank(event: Any) -> bool:
    return isinstance(event, events.ScalarEvent) and not event.value and not event.style
