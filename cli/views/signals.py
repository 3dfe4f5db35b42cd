"""The steps that wait for a signal, and the commands that would send it."""

from shlex import quote

from ...client.filters import WaitFilter
from ...operations.nouns import Operations
from ...operations.runs.lists import AwaitedSignal, Run
from ...operations.signals import Wait
from ...operations.wording.narration import counted
from ..tables import Listing, Row
from ..terminal import suggest
from .fields import SHORT_ID, bundle, moment, short


def signal_awaited(signal: AwaitedSignal) -> str:
    steps = f" in {counted(signal['steps'], 'step')}, the first" if signal["steps"] > 1 else ""
    return f"the signal {signal['name']}{steps} until {moment(signal['dueAt'])}"


async def suggest_signal(client: Operations, run: str, name: str) -> None:
    """The choice is left to be filled in, so that a pasted line decides nothing."""
    waits = (await client.signals.list(WaitFilter(run=run, signal=name), limit=2))["items"]
    for wait in waits[:1]:
        command = f"signal {run[:SHORT_ID]} {quote(name)}"
        command += f" --bundle {bundle(wait['bundle'])}" if wait["bundle"] else ""
        if wait["choices"]:
            suggest(f"Choose {' or '.join(wait['choices'])}", f"{command} --choice CHOICE")
        else:
            suggest("Send it", command)
    if waits[1:]:
        suggest("What else waits", f"signals --run {run[:SHORT_ID]}")


async def suggest_signals(client: Operations, run: Run) -> None:
    for signal in run["signals"]:
        await suggest_signal(client, run["id"], signal["name"])


def _row(wait: Wait) -> Row:
    return (
        short(wait["run"]),
        wait["workflow"],
        wait["name"],
        bundle(wait["bundle"]),
        moment(wait["dueAt"]),
        ", ".join(wait["choices"]),
        " / ".join(wait["labels"]),
        " ".join((wait["prompt"] or "").split()),
    )


_HEADERS = ("run", "workflow", "signal", "bundle", "until", "choices", "label", "prompt")
WAITS = Listing(_HEADERS, _row, "No step waits for a signal.")
