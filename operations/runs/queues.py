"""What a queued run waits for."""

from typing_extensions import TypedDict

from ...core.spelling import quoted
from ...projections.seats import QueuedFor


class Queued(TypedDict):
    """What a queued run waits for: a `run` with its `key`, an earlier `run`, a `run`'s place, or an engine.

    That run is `parked` if it has ended, and holds this one back with an incomplete execution.
    """

    why: QueuedFor
    run: str | None
    key: str | None
    parked: bool


def obstacle(queued: Queued) -> str:
    """The words after "waits for", or after the name of the run ahead if there is one."""
    if queued["why"] == "engine":
        return "an engine to take it up, now that it has its turn"
    if queued["why"] == "place":
        return f"{'which has ' if queued['run'] else ''}a place under the workflow's concurrency"
    if queued["run"] is None:
        return "its key to be worked out"
    which = f"has the same key {quoted(queued['key'])}" if queued["key"] else "came before it"
    return f"which {which}{' and has an incomplete execution' if queued['parked'] else ''}"
