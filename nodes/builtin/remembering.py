"""The nodes by which a workflow remembers from one run to the next."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from ...core.limits import MAX_STATE_NAMES
from ...core.plan import NEW, SEEN
from ...expressions.syntax import has_expression
from ..interface import Config, Context, Finding, NodeError, RawConfig, node
from ..interface.answers import ForKey, Remember
from ..interface.keys import key_fault, key_text

_A_PATH = re.compile(r"\b(input|item|index|trigger|nodes)\b")
_DAY_SECONDS = 24 * 3600


class SetStateConfig(Config):
    values: Any
    """The new values by name, with expressions anywhere in them. Other names stay as they are."""


def _check_values(config: RawConfig) -> Iterator[Finding]:
    values = config.get("values", {"": None})
    if not isinstance(values, dict) or not values:
        yield Finding(("values",), "write the values out, each as `name: value`")
    elif len(values) > MAX_STATE_NAMES:
        yield Finding(("values",), f"a workflow's state has at most {MAX_STATE_NAMES} names")


@node("set-state", inline=True, timeout_seconds=60, role="state", check=_check_values)
def set_state(config: SetStateConfig, context: Context) -> Remember:
    """Passes its input on. Once this run has succeeded, later runs read the values as `state.NAME`."""
    return Remember(config.values)


class SkipSeenConfig(Config):
    key: str | bool | list[Any] | dict[str, Any] | int | float | None
    """A text or a number, such as an order's id. Keys compare as text."""
    keep_days: float = Field(30, gt=0, le=36_500)
    """For how long the key counts as seen."""


def _check_key(config: RawConfig) -> Iterator[Finding]:
    """With the same key for all, everything but the first would be skipped without a word."""
    if isinstance(key := config.get("key"), str) and not has_expression(key) and _A_PATH.search(key):
        yield Finding(("key",), "this key is plain text, and the same for all", f"write ${{{{ {key} }}}}")


@node("skip-seen", inline=True, timeout_seconds=60, role="claim", ports=(NEW, SEEN), check=_check_key)
def skip_seen(config: SkipSeenConfig, context: Context) -> ForKey:
    """Passes its input on: to `new` for the first step of this node to claim the key, and else to `seen`."""
    if fault := key_fault(config.key):
        raise NodeError("data", "BAD_KEY", f"key {fault}")
    return ForKey(key_text(config.key), config.keep_days * _DAY_SECONDS)
