"""On Kafka, the book of the limits that all engines share is a table in Postgres, and goes by its clock."""

import asyncio

from ...core.clock import after
from ...core.far_sides.sharing import Result, Rule
from ...projections.database import Database
from ...projections.statements import Statement
from ...projections.text import storable

_READ = """SELECT (SELECT entry FROM limits WHERE name = :name),
    CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)"""
# No lock is held between the two, so an engine that freezes there stops no other.
_WRITE = """INSERT INTO limits (name, entry) VALUES (:name, :entry) ON CONFLICT (name)
    DO UPDATE SET entry = :entry WHERE limits.entry = :before RETURNING 1"""


class PostgresLimits:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._own: dict[str, str] = {}

    async def apply(self, key: str, rule: Rule[Result], *, of_workflow: bool = False) -> Result:
        if of_workflow:  # no other engine has its partition
            self._own[key], result = rule(self._own.get(key), after(0, asyncio.get_running_loop().time()))
            return result
        name = storable(key)
        while True:
            [(before, now)] = await self._database.fetch(Statement(_READ, {"name": name}))
            entry, result = rule(before, now)
            if await self._database.fetch(
                Statement(_WRITE, {"name": name, "entry": entry, "before": before})
            ):
                return result
