"""Named in MULLIGAN_NODES, this makes the engine `kill -9` itself at an event.

TRIPWIRE is `before:SEQ`, for just before the commit that holds that event of a run, or `after:SEQ`, for
when that commit is durable and nothing has been done about it.
"""

import os
import signal

from pydantic import BaseModel

from mulligan.consumers.engine import commits
from mulligan.nodes import Context, node

WHEN, SEQ = os.environ["TRIPWIRE"].split(":")
METHOD = {"before": "_seal", "after": "_committed"}[WHEN]
original = getattr(commits, METHOD)


def tripping(owner, pending, *rest):
    if any(":" not in event.stream and event.seq == int(SEQ) for event in pending.events):
        os.kill(os.getpid(), signal.SIGKILL)
    original(owner, pending, *rest)


setattr(commits, METHOD, tripping)


@node("test:unused")
async def unused(config: BaseModel, context: Context):
    """A module of nodes must have one."""
