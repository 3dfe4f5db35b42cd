"""Which function applies each type of event."""

from collections.abc import Callable
from typing import Any, TypeVar

from ... import events as e
from ..state import Run, Step

_Body = TypeVar("_Body", bound=e.Body)
_RunApplier = Callable[[Run, _Body, e.Event], None]
_StepApplier = Callable[[Run, Step, _Body, e.Event], None]
ON_RUN: dict[type[e.Body], _RunApplier[Any]] = {}
# These need no function: they only move their step, or explain the event that follows.
_PLAIN = (e.StepCancelled, e.RetryDeclined, e.SignalAwaited)
ON_STEP: dict[type[e.Body], _StepApplier[Any]] = dict.fromkeys(_PLAIN, lambda *_: None)


def run_event(*kinds: type[_Body]) -> Callable[[_RunApplier[_Body]], None]:
    return lambda applier: ON_RUN.update(dict.fromkeys(kinds, applier))


def step_event(*kinds: type[_Body]) -> Callable[[_StepApplier[_Body]], None]:
    return lambda applier: ON_STEP.update(dict.fromkeys(kinds, applier))
