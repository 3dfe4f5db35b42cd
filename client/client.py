"""The one door to Mulligan's operations, for the command line, the web layer and Python programs."""

import asyncio
import getpass
import os
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from . import definitions
from .analytics import Analytics
from .audits import Audits
from .incomplete import IncompleteExecutions
from .missed import MissedRuns
from .replays import Replays
from .runs import Runs
from .session import Session
from .settings import Settings
from .store import Store
from .workflows import Workflows

if TYPE_CHECKING:
    from ..nodes.catalog import Catalog
    from ..nodes.compiler import Compiled


class Client:
    """Connects when first used. What it orders is recorded under `actor`, by default the system's user.

    ```python
    async with Client() as client:
        run = await client.runs.start(Path("import.yaml"), {"day": "2025-03-01"})
        run = await client.runs.wait(run["id"])
    ```
    """

    def __init__(
        self, settings: Settings | None = None, actor: str | None = None, *, session: Session | None = None
    ) -> None:
        self._session = session or Session(settings or Settings.from_environment())
        self.settings = self._session.settings
        self.actor = actor or _system_user()
        self.runs = Runs(self._session, self.actor)
        self.incomplete = IncompleteExecutions(self._session, self.actor)
        self.missed = MissedRuns(self._session, self.actor)
        self.workflows = Workflows(self._session, self.actor)
        self.audit = Audits(self._session, self.actor)
        self.replay = Replays(self._session, self.actor)
        self.analytics = Analytics(self._session, self.actor)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """If this client has brought its own engine, attempts in flight finish first."""
        await self._session.close()

    def acting_as(self, actor: str) -> "Client":
        """The same connections under another name. Close only the original."""
        return Client(actor=actor, session=self._session)

    def catalog(self) -> "Catalog":
        return self._session.catalog()

    async def compile(self, path: str | PathLike[str]) -> "Compiled":
        return await definitions.compiled(self._session, Path(path))

    async def compile_text(self, text: str, filename: str = "workflow") -> "Compiled":
        from ..nodes.compiler import compile_source

        return await asyncio.to_thread(compile_source, text, filename, self.catalog())

    async def store(self, *, caught_up: bool = True) -> Store:
        """The parts themselves, for work on the whole log."""
        return await (self._session.store() if caught_up else self._session.open())


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
