"""The projections as a whole: every query, and a way to wait for a change."""

from collections.abc import AsyncGenerator
from pathlib import Path

from .attention import Attention
from .connections import Connections
from .database import Database
from .events import Events
from .incomplete import IncompleteExecutions
from .missed import MissedRuns
from .moments import Moments
from .outages import Outages
from .runs import Runs
from .signals import Signals
from .state import State
from .statistics import Statistics
from .steps import Steps
from .topics import Topics
from .webhooks import Webhooks
from .workflows import Workflows


class Projections:
    """Connects on first use. Any query may raise `UnreachableError`."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.runs = Runs(database)
        self.steps = Steps(database)
        self.events = Events(database)
        self.incomplete = IncompleteExecutions(database)
        self.missed = MissedRuns(database)
        self.workflows = Workflows(database)
        self.signals = Signals(database)
        self.state = State(database)
        self.topics = Topics(database)
        self.webhooks = Webhooks(database)
        self.outages = Outages(database)
        self.connections = Connections(database)
        self.statistics = Statistics(database)
        self.moments = Moments(database)
        self.attention = Attention(database)

    @classmethod
    def embedded(cls, home: Path) -> "Projections":
        from .sqlite import FILE_NAME, SqliteDatabase

        return cls(SqliteDatabase(home / FILE_NAME))

    @classmethod
    def postgres(cls, url: str, namespace: str) -> "Projections":
        from .postgres import PostgresDatabase  # asyncpg is slow to import

        return cls(PostgresDatabase(url, namespace))

    def changes(self, at_least_every_seconds: float = 5.0) -> AsyncGenerator[None, None]:
        """Yields at once, then after writes by any process. None is missed while the caller is busy."""
        return self.database.changes(at_least_every_seconds)

    async def close(self) -> None:
        await self.database.close()
