"""The nodes that raise a failure, and the directive nodes that settle one at the end of an error route."""

from functools import partial
from typing import Any, NoReturn

from pydantic import Field

from ...core.failure import RetriableKind
from ...core.plan import AutoComplete, Strategy
from ...expressions.data import as_text
from ..interface import Config, Context, NodeError, Settle
from .flow import NoConfig, inline_node


class ThrowConfig(Config):
    message: Any = "the workflow threw an error"
    """What went wrong."""
    kind: RetriableKind = "data"
    """Decides whether the step is retried."""
    code: str = Field("THROWN", min_length=1)
    """A name for the cause, by which failures are grouped."""


@inline_node("throw", ports=())
def throw(config: ThrowConfig, context: Context) -> NoReturn:
    """Fails, and then follows its own `onError`. After a `check`, it puts any directive on a condition."""
    raise NodeError(config.kind, config.code, as_text(config.message), effect="none")


class StopConfig(Config):
    message: Any = "the workflow stopped the run"
    """The run's reason. A caller of a sync webhook sees it."""
    code: str = Field("STOPPED", min_length=1)
    """A name for the cause."""


@inline_node("stop-and-error", ports=())
def stop_and_error(config: StopConfig, context: Context) -> NoReturn:
    """Fails the whole run and rolls it back. No `retry` or `onError` changes that."""
    raise NodeError("stopped", config.code, as_text(config.message), effect="none")


_directive = partial(inline_node, ports=(), role="directive")


@_directive("rollback")
def rollback(config: NoConfig, context: Context) -> Settle:
    """Ends an error route: the run stops, its steps are undone, and it ends `failed`."""
    return Settle("rollback")


@_directive("commit")
def commit(config: NoConfig, context: Context) -> Settle:
    """Ends an error route: the run stops, keeps and confirms what it has done, and ends `succeeded`."""
    return Settle("commit")


@_directive("ignore")
def ignore(config: NoConfig, context: Context) -> Settle:
    """Ends an error route: nothing follows the failed step, and the other bundles go on."""
    return Settle("ignore")


class ResumeConfig(Config):
    output: Any = None
    """What the failed step emits."""


@_directive("resume")
def resume(config: ResumeConfig, context: Context) -> Settle:
    """Ends an error route: the failed step emits a substitute, and the run goes on from there."""
    return Settle("resume", config.output)


class AutoCompleteConfig(Config):
    attempts: int = Field(3, ge=1, le=100)
    """How often the step is resumed."""
    interval_seconds: float = Field(900, ge=0, le=365 * 24 * 3600)
    """The wait before the first time."""
    strategy: Strategy = "fixed"
    """How the wait grows."""


class BreakConfig(Config):
    auto_complete: AutoCompleteConfig | None = None
    """Resumes the parked step on a timer."""


@_directive("break")
def break_(config: BreakConfig, context: Context) -> Settle:
    """Ends an error route: the failed step is parked as an incomplete execution, and other bundles go on."""
    timer = config.auto_complete
    auto_complete = AutoComplete(timer.attempts, timer.interval_seconds, timer.strategy) if timer else None
    return Settle("break", auto_complete=auto_complete)
