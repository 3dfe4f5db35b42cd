"""The node that waits for word from a person or a far side."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from pydantic import Field

from ...core.clock import YEAR_SECONDS
from ...core.plan import ERROR, OUT, TIMEOUT
from ..interface import Config, Context, Finding, LiteralText, Mark, RawConfig, node
from ..interface.answers import ForSignal

_PROMPT_CHARACTERS = 4000


class SignalConfig(Config):
    name: LiteralText = Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$")
    """What the signal is called, in `mulligan signal` and in `signal_url`."""
    max_wait_seconds: float = Field(gt=0, le=100 * YEAR_SECONDS)
    """After this long, the step passes its input on by `timeout`."""
    choices: Annotated[list[Annotated[str, Field(min_length=1, max_length=100)]], Mark("literal")] = Field(
        [], max_length=20
    )
    """The answers that the signal must choose from. Each is a port, in place of `out`."""
    prompt: str | None = None
    """The question that the console and the link's page show. It is cut after 4,000 characters."""


def choices_in(config: RawConfig) -> tuple[str, ...]:
    choices = config.get("choices")
    return tuple(map(str, choices)) if isinstance(choices, list) else ()


def _ports(config: RawConfig) -> list[str]:
    choices = [choice for choice in choices_in(config) if choice not in (TIMEOUT, ERROR)]
    return [*(choices or [OUT]), TIMEOUT]


def _check(config: RawConfig) -> Iterator[Finding]:
    choices = choices_in(config)
    for position, choice in enumerate(choices):
        if choice in (TIMEOUT, ERROR):
            yield Finding(("choices", position), f"the port `{choice}` is reserved; choose another name")
        elif choice in choices[:position]:
            yield Finding(("choices", position), f"the choice `{choice}` is there twice")


@node("wait-for-signal", inline=True, timeout_seconds=60, role="signal", ports=_ports, check=_check)
def wait_for_signal(config: SignalConfig, context: Context) -> ForSignal:
    """Waits for a signal and emits `{data, choice, actor}`: on the port of the choice, or else on `out`."""
    prompt = config.prompt
    if prompt is not None and len(prompt) > _PROMPT_CHARACTERS:
        prompt = prompt[:_PROMPT_CHARACTERS] + "…"
    return ForSignal(context.now() + timedelta(seconds=config.max_wait_seconds), prompt)
