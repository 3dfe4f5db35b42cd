"""All the operations, as one object."""

from typing import Self

from .analytics import Analytics
from .audit import Audits
from .backups import Backups
from .connections import Connections
from .declaration.operation import OPERATIONS, Target
from .definitions import Definitions
from .drafts import Drafts
from .erasures import Erasures
from .events import Events
from .incomplete import IncompleteExecutions
from .missed import MissedRuns
from .outages import Outages
from .replay import Replays
from .runs import Runs
from .signals import Signals
from .state import State
from .system import System
from .workflows import Workflows

__all__ = ["OPERATIONS", "Operations"]


class Operations(Definitions, Events):
    """What a local and a remote client have in common. Whatever is written against it works with either."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.runs = Runs(target)
        self.incomplete = IncompleteExecutions(target)
        self.missed = MissedRuns(target)
        self.workflows = Workflows(target)
        self.drafts = Drafts(target)
        self.signals = Signals(target)
        self.state = State(target)
        self.erasures = Erasures(target)
        self.outages = Outages(target)
        self.connections = Connections(target)
        self.audit = Audits(target)
        self.backups = Backups(target)
        self.replay = Replays(target)
        self.analytics = Analytics(target)
        self.system = System(target)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """If a local client has brought its own engine, attempts in flight finish first."""
        await self._target.close()
