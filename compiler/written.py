"""An action as its author wrote it, and the check of its config."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import ValidationError

from ..core import exact_json
from ..core.plan import Action
from ..expressions.errors import ExpressionError
from ..expressions.syntax import has_expression, pieces
from ..nodes.interface import NodeError, NodeType
from ..nodes.plain import is_plain
from .problems import Place, Section
from .validation import report_faults

_Answer = TypeVar("_Answer")

# The real one is known only when an attempt starts.
_ANY_HOST = "connection.invalid"
ANY_CONNECTION = {"url": f"https://{_ANY_HOST}/path"}
_NAMES_A_HOST = re.compile(r"\s*([a-z][a-z0-9+.-]*:)?//", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Written(Section):
    """`declared` is None if there is no such type of node."""

    declared: NodeType | None
    config: dict[str, Any]
    action: Action
    question: "Question | None" = None

    def asked(self, question: Callable[[dict[str, Any]], _Answer]) -> _Answer | None:
        """A node type's answer about the config. Its code may not be ready for a config that is at fault."""
        try:
            return question(self.config)
        except Exception as error:
            if not self.report.errors:
                self.at("config").error(f"the node cannot read this config: {type(error).__name__}: {error}")
            return None

    @property
    def is_plain(self) -> bool:
        return self.declared is None or is_plain(self.declared)

    @property
    def repeats_by_default(self) -> bool:
        """Whether it is safe to repeat if `repeatable` does not say."""
        return bool(self.action.idempotency_key or (self.declared and self.asked(self.declared.repeats)))

    @property
    def with_question(self) -> "tuple[Written, ...]":
        return (self, self.question.written) if self.question else (self,)


@dataclass(frozen=True, slots=True)
class Question:
    """A `reconcile`: the step that asks, and the data of `found` and `output`."""

    written: Written
    found: Any
    output: Any


def as_json(data: Any, sort_keys: bool = False) -> str:
    """The text goes into the revision's hash, so a float keeps the spelling that `repr` gives it."""
    return exact_json.dumps(data, spell=repr, separators=(",", ":"), ensure_ascii=False, sort_keys=sort_keys)


def strings(data: Any, path: Place = ()) -> Iterator[tuple[Place, str, bool]]:
    """Each text in the data with its path, and whether it is a key."""
    if isinstance(data, str):
        yield path, data, False
    elif isinstance(data, dict):
        for key, value in data.items():
            yield (*path, key), key, True
            yield from strings(value, (*path, key))
    elif isinstance(data, list):
        for position, value in enumerate(data):
            yield from strings(value, (*path, position))


def check_config(written: Written, declared: NodeType) -> None:
    supplied: set[str] = set()  # by the connection, so what is wrong with them is the stand-in's fault
    if written.action.connection is not None:
        config = _on_connection(written, declared)
        if config is None:
            return
        supplied = {
            key for key, part in config.items() if key not in written.config or _ANY_HOST in str(part)
        }
        written = replace(written, config=config)
    elif declared.on_connection and str(written.config.get("url")).startswith("/"):
        hint = "give the whole URL, or name one beside `config`, as in `connection: shop`"
        written.at("config", "url").error("`url` is a path, and there is no `connection`", hint)
        written = replace(written, config={**written.config, **ANY_CONNECTION})
    section = replace(written.at("config"), subject=f"the config of {written.subject}")
    try:
        declared.validate(written.config)
    except ValidationError as error:
        report_faults(error, declared.config, written.config, section, evaluated=True, ignored=supplied)
    except Exception as error:  # a validator of the node's own, which need not expect an expression
        if not has_expression(written.action.config):
            section.error(f"{type(error).__name__}: {error}")
    if check := declared.check:
        findings = written.asked(lambda config: list(check(config))) or ()
        written.at("config").add(each for each in findings if supplied.isdisjoint(each.path[:1]))


def with_stand_ins(text: str, stand_in: str) -> str:
    """The text with that in place of each expression."""
    try:
        return "".join(stand_in if is_expression else piece for piece, is_expression in pieces(text))
    except ExpressionError:  # reported with the other expressions
        return stand_in


def path_fault(path: str) -> str | None:
    return "must be a path below the connection's URL, not a whole URL" if _NAMES_A_HOST.match(path) else None


def _on_connection(written: Written, declared: NodeType) -> dict[str, Any] | None:
    """The config as a connection would complete it. None if it cannot."""
    merge, config = declared.on_connection, written.config
    if merge is None:
        message = f"{declared.slug} cannot use a `connection`"
        written.at("connection").error(message, "remove it, and give the address in `config`")
        return None
    if isinstance(url := config.get("url"), str):
        if fault := path_fault(url):
            hint = "write only what follows it, as in /orders, or remove `connection`"
            written.at("config", "url").error(f"with a `connection`, `url` {fault}", hint)
        config = {**config, "url": "/" if fault else with_stand_ins(url, "x")}

    try:
        return dict(merge(config, ANY_CONNECTION))
    except NodeError as error:
        leaves = _ANY_HOST in error.message
        written.at("config").error("the URL leads out of the connection's" if leaves else error.message)
    except Exception:  # an own node may count on `auth` or a scheme, which only the real connection has
        pass
    return None
