"""The nodes that shape data and steer a run. None has a side effect."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Annotated, Any, Self

from pydantic import AwareDatetime, Field, model_validator

from ...core.plan import DONE, ERROR, ITEM
from ...expressions.data import is_list
from ...expressions.syntax import has_expression
from ..interface import Config, Context, Finding, LiteralText, Mark, NodeError, RawConfig, node
from ..interface.answers import INPUT, Bundles, Child, OnPort, Pause

Condition = Annotated[Any, Mark("deferred")]
inline_node = partial(node, inline=True, timeout_seconds=60)

_DEFAULT = "default"
_LONGEST_WAIT_SECONDS = 100 * 365 * 24 * 3600


def _check_condition(condition: Any, *path: str) -> Iterator[Finding]:
    if isinstance(condition, str) and not has_expression(condition):
        if condition.strip().lower() not in ("true", "false"):
            yield Finding(path, f"a condition is an expression: write ${{{{ {condition} }}}}")
    elif isinstance(condition, dict | list) or condition is None:
        yield Finding(path, "a condition is an expression, such as ${{ input.count > 0 }}")


class SetConfig(Config):
    value: Any
    """Any data, with expressions anywhere in it."""


@inline_node("set")
def set_(config: SetConfig, context: Context) -> Any:
    """Emits `value`."""
    return config.value


class CheckConfig(Config):
    condition: Condition
    """One expression. Null, 0, the text `false` and anything empty count as false."""


def _check_check(config: RawConfig) -> Iterator[Finding]:
    return _check_condition(config.get("condition", True), "condition")


@inline_node("check", ports=("match", "noMatch"), check=_check_check)
def check(config: CheckConfig, context: Context) -> OnPort:
    """Passes its input on: to `match` if the condition holds, and otherwise to `noMatch`."""
    return OnPort("match" if context.holds("condition") else "noMatch")


class SwitchConfig(Config):
    cases: Annotated[dict[str, Any], Mark("deferred"), Field(min_length=1)]
    """A condition for each port. They are evaluated in order, up to the first that holds."""


def _switch_ports(config: RawConfig) -> list[str]:
    cases = config.get("cases")
    names = cases if isinstance(cases, dict) else ()
    return [*(name for name in names if name not in (_DEFAULT, ERROR)), _DEFAULT]


def _check_switch(config: RawConfig) -> Iterator[Finding]:
    cases = config.get("cases", {})
    if not isinstance(cases, dict):
        yield Finding(("cases",), "write the cases out, each as `port: condition`")
        return
    for port, condition in cases.items():
        if port in (_DEFAULT, ERROR):
            yield Finding(("cases", port), f"the port `{port}` is reserved; give this case another name")
        yield from _check_condition(condition, "cases", port)


@inline_node("switch", ports=_switch_ports, main_port=_DEFAULT, check=_check_switch)
def switch(config: SwitchConfig, context: Context) -> OnPort:
    """Passes its input on: to the first case whose condition holds, or else to `default`."""
    return OnPort(next((port for port in config.cases if context.holds("cases", port)), _DEFAULT))


class NoConfig(Config):
    pass


@inline_node("merge", role="merge")
def merge(config: NoConfig, context: Context) -> Any:
    """Joins branches. Once nothing more can arrive, it emits their outputs in one object, by node id."""
    return INPUT


class WaitConfig(Config):
    seconds: float | None = Field(None, ge=0, le=_LONGEST_WAIT_SECONDS)
    """How long to wait."""
    until: AwareDatetime | None = None
    """When to go on, with a zone: `2027-01-31T06:00:00Z`. A time in the past does not wait."""

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.seconds is None) == (self.until is None):
            raise ValueError("give either `seconds` or `until`")
        return self


@inline_node("wait")
def wait(config: WaitConfig, context: Context) -> Pause:
    """Passes its input on after a timer, which survives a restart."""
    return Pause(config.until or context.now() + timedelta(seconds=config.seconds or 0))


class ForEachConfig(Config):
    items: Any
    """A list of any length."""
    concurrency: int = Field(1, ge=1, le=1000)
    """How many bundles run at once."""
    batch_size: int | None = Field(None, ge=1, le=1_000_000)
    """Makes each `item` a list of up to this many elements."""
    collect: LiteralText | None = None
    """The id of a node in the loop, whose outputs become `results`."""
    wait_for_parked: bool | None = None
    """Holds `done` back while a bundle is parked. By default true with `collect`, and false without."""


def _no_list(items: Any) -> str | None:
    if is_list(items):
        return None
    if isinstance(items, dict):
        return f"items must be a list, but it is an object with the fields: {', '.join(list(items)[:20])}"
    kinds: dict[type, str] = {str: "text", bool: "true or false", type(None): "null"}
    return f"items must be a list, but it is {kinds.get(type(items), 'a number')}"


def _check_for_each(config: RawConfig) -> Iterator[Finding]:
    items = config.get("items", [])
    if not (isinstance(items, str) and has_expression(items)) and (problem := _no_list(items)):
        yield Finding(("items",), problem)


@inline_node("for-each", ports=(ITEM, DONE), main_port=DONE, role="loop", check=_check_for_each)
def for_each(config: ForEachConfig, context: Context) -> Bundles:
    """Starts a bundle on `item` for each element, in order.

    When all have settled or parked, `done` emits `{total, succeeded, failed, parked, results}`.
    """
    if problem := _no_list(config.items):
        raise NodeError("data", "NOT_A_LIST", problem)
    waits = config.collect is not None if config.wait_for_parked is None else config.wait_for_parked
    return Bundles(config.items, config.concurrency, config.batch_size, config.collect, waits)


class RunWorkflowConfig(Config):
    name: str = Field(min_length=1, max_length=200)
    """A deployed workflow."""
    input: Any = None
    """The child's input, of up to 10 MB. By default, this step's input."""


@node("run-workflow", inline=True, role="call")
def run_workflow(config: RunWorkflowConfig, context: Context) -> Child:
    """Runs another workflow as a child and emits its outputs. If the child fails, so does this step."""
    return Child(config.name, config.input if "input" in config.model_fields_set else INPUT)
