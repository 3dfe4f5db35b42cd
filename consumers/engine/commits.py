"""What an owner does around each commit: before it is sealed, as it is, and once it is durable."""

import asyncio
from functools import partial

from ...core import machine
from ...core.ids import FAR_SIDES, workflow_stream
from ...log.interface import Batch
from .journal import Pending
from .owner import Owner
from .streams import Stream

_GATHER_SECONDS = 0.05
_WORKFLOW = workflow_stream("")


async def commit_for_ever(owner: Owner) -> None:
    await owner.journal.run(partial(_gather, owner), partial(_seal, owner), partial(_committed, owner))


async def _gather(owner: Owner, pending: Pending) -> None:
    """Under load a commit takes about half of the attempts, so that the other half executes meanwhile."""
    launcher, clock = owner.dispatcher.launcher, owner.background.loop.time
    deadline = clock() + _GATHER_SECONDS
    while launcher.unlaunched > len(pending.attempts) and clock() < deadline and not owner.journal.congested:
        await asyncio.sleep(0)
    # A step's ending and the start of the next one share a commit.
    owner.pump()


def _wanted(owner: Owner, stream: Stream) -> bool:
    if stream.id.startswith(_WORKFLOW) or stream.id == FAR_SIDES:
        return owner.shared.serving
    return machine.owing(stream.state)


def _seal(owner: Owner, pending: Pending) -> None:
    owner.backlog.next_commit()
    owner.dispatcher.gate.sealed()
    claims = pending.commit.claims
    for stream in pending.streams:
        if stream.gone or stream.pins or stream.last_commit > pending.number or _wanted(owner, stream):
            if not stream.claimed:
                claims[stream.id], stream.claimed = "ours", True
        else:
            claims[stream.id] = "owing" if machine.owing(stream.state) else "free"
            stream.released, stream.claimed = True, False


def _committed(owner: Owner, pending: Pending, batch: Batch | None) -> None:
    if batch is not None:
        owner.archive.committed(batch)
        owner.lag.committed(batch)
    for stream in pending.streams:
        if (stream.released or stream.gone) and stream.last_commit == pending.number:
            owner.evict(stream)
    for action in pending.then:
        action()
    owner.dispatcher.launcher.execute(pending.attempts)
    owner.dispatcher.gate.committed()
    if batch is not None and owner.shared.on_commit is not None:
        owner.shared.on_commit(batch, pending.events)
    owner.nudge()
