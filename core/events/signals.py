"""The events of a step that waits for word from outside."""

from ..clock import Instant
from ..values import Value
from .envelope import Body, immutable
from .steps import StepEvent


@immutable
class SignalAwaited(StepEvent):
    """The open attempt waits for a signal, and leaves by `timeout` if none has come by `due_at`."""

    signal: str
    choices: tuple[str, ...]
    """What the signal must choose from; empty if it takes no choice."""
    prompt: str | None
    """The question, for whoever is to answer."""
    labels: tuple[str, ...]
    """The labels of the run and the enclosing bundles, outermost first."""
    due_at: Instant


@immutable
class SignalReceived(Body):
    """A signal has come. Its step takes it: at once, or when it begins to wait."""

    signal: str
    bundle: tuple[int, ...]
    data: Value
    """What the signal carries."""
    choice: str | None
    """What its sender chose."""
    actor: str | None
    reason: str | None
