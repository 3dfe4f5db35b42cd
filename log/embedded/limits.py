"""The book of the limits that all processes of one folder share."""

import sqlite3

from ...core.far_sides.sharing import Result, Rule
from ..clock import wall_clock
from .database import Database, scalar


class EmbeddedLimits:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def apply(self, key: str, rule: Rule[Result], *, of_workflow: bool = False) -> Result:
        def write(connection: sqlite3.Connection) -> Result:
            entry = scalar(connection, "SELECT entry FROM limits WHERE key = :key", {"key": key})
            entry, result = rule(entry, wall_clock())
            connection.execute("REPLACE INTO limits VALUES (?, ?)", [key, entry])
            return result

        return await self._database.write(write, durable=False, urgent=False)
