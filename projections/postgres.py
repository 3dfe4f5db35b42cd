"""The projections in one Postgres schema. TLS is set in the URL, as for psql: `?sslmode=verify-full`."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from hashlib import sha256
from typing import Any, TypeVar
from urllib.parse import urlsplit

import asyncpg
from pydantic_core import to_json

from ..core.errors import CorruptLogError, MulliganError, RefusedError, UnreachableError
from .database import Database, OvertakenError, Row
from .layout import EARLIER_TABLES, LAYOUT, LAYOUT_TABLE, Rows, bare, check_layout, insertion, script, tables
from .statements import LIST_PARAMETER, PARAMETER, Statement

_CONNECT_SECONDS = 5.0
_CALL_SECONDS = 120.0
_CONNECTIONS = 8
_COPY_FROM_ROWS = 200
_TRIES = 4
_MAY_CREATE_SCHEMAS = "SELECT has_database_privilege(current_database(), 'CREATE')"

_Result = TypeVar("_Result")
_Connection = Any  # a connection or a pool's proxy for one, which share no type


class PostgresDatabase(Database):
    def __init__(self, url: str, schema: str) -> None:
        super().__init__()
        self.place = f"schema {schema} at {_address(url)}"
        self._url = url
        self._schema = schema
        self._pool: asyncpg.Pool | None = None
        self._prepared = False
        self._opening = asyncio.Lock()

    async def ping(self) -> None:
        with self._explained():
            async with asyncio.timeout(_CONNECT_SECONDS):
                await (await self._connections()).execute("SELECT 1")

    async def fetch(self, statement: Statement) -> Sequence[Row]:
        return await self._call(lambda connection: _execute(connection, statement))

    async def write(self, guards: Sequence[Statement], work: Sequence[Statement | Rows]) -> None:
        async def write(connection: _Connection) -> None:
            async with connection.transaction():
                await connection.execute(f"NOTIFY {_quoted(self._schema)}")
                for guard in guards:
                    if not await _execute(connection, guard) and "RETURNING" in guard.sql:
                        raise OvertakenError
                for each in work:
                    await (
                        _insert(connection, each) if isinstance(each, Rows) else _execute(connection, each)
                    )

        await self._call(write)
        self._announce()

    async def _call(self, work: Callable[[_Connection], Awaitable[_Result]]) -> _Result:
        """Any work may be tried again: a write that did commit is then stopped by its guards."""
        with self._explained():
            async with asyncio.timeout(_CALL_SECONDS):
                for _ in range(_TRIES - 1):
                    try:
                        return await self._try(work)
                    except asyncpg.UndefinedTableError:
                        self._prepared = False
                    except (asyncpg.DeadlockDetectedError, asyncpg.ConnectionDoesNotExistError):
                        pass  # a rebuild's swap, or a pooled connection from before a restart
                return await self._try(work)

    async def _try(self, work: Callable[[_Connection], Awaitable[_Result]]) -> _Result:
        async with (await self._connections()).acquire() as connection:
            if not self._prepared:
                await self._prepare(connection)
                self._prepared = True
            return await work(connection)

    async def _connections(self) -> "asyncpg.Pool":
        async with self._opening:
            if self._pool is None:
                self._pool = await asyncpg.create_pool(
                    min_size=0, max_size=_CONNECTIONS, reset=_keep_session, **self._options()
                )
            return self._pool

    def _options(self) -> dict[str, Any]:
        settings = {
            "search_path": _quoted(self._schema),
            "application_name": "mulligan",
            # A plan that was made for empty tables would be kept as they fill.
            "plan_cache_mode": "force_custom_plan",
            "jit": "off",
            # A frozen projector must not hold its checkpoint against the others.
            "idle_in_transaction_session_timeout": "15s",
        }
        return {"dsn": self._url, "timeout": _CONNECT_SECONDS, "server_settings": settings}

    async def _present(self, connection: _Connection) -> tuple[int | None, list[str]]:
        """The layout, and those of its tables that exist, in the order of their definition."""
        rows = await connection.fetch("SELECT tablename FROM pg_tables WHERE schemaname = $1", self._schema)
        names = {name for (name,) in rows}
        if LAYOUT_TABLE in names:
            layout = await connection.fetchval(f"SELECT max(version) FROM {LAYOUT_TABLE}")
            return layout, [name for name in EARLIER_TABLES.get(layout, tables()) if name in names]
        if foreign := names & tables().keys():
            raise RefusedError(
                f"The {self.place} has tables that are not Mulligan's ({', '.join(sorted(foreign))}). "
                "Choose another MULLIGAN_NAMESPACE."
            )
        return None, []

    async def _prepare(self, connection: _Connection) -> None:
        async with connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock(hashtext($1))", self._schema)
            layout, present = await self._present(connection)
            if present:
                check_layout(layout, self.place)
            if present == list(tables()):
                return
            if present:  # the checkpoints speak for all the tables or for none
                await connection.execute(f"DROP TABLE {', '.join(present)} CASCADE")
            await self._create_schema(connection)
            await connection.execute(f"{_tables()} {_views()} INSERT INTO {LAYOUT_TABLE} VALUES ({LAYOUT})")

    async def _create_schema(self, connection: _Connection) -> None:
        # IF NOT EXISTS would need the right to create schemas even where this one has been provided.
        if not await connection.fetchval("SELECT 1 FROM pg_namespace WHERE nspname = $1", self._schema):
            await connection.execute(f"CREATE SCHEMA {_quoted(self._schema)}")

    @asynccontextmanager
    async def replacement(self) -> AsyncIterator[Database]:
        stem = f"mulligan_{sha256(self._schema.encode()).hexdigest()[:16]}"
        new, old = f"{stem}_rebuild", f"{stem}_replaced"
        beside = PostgresDatabase(self._url, new)
        with self._explained():
            connection = await asyncpg.connect(**self._options())
            try:
                if not await connection.fetchval("SELECT pg_try_advisory_lock(hashtext($1))", stem):
                    raise RefusedError(f"The {self.place} is already being rebuilt.", "rebuilding")
                await connection.execute(f"DROP SCHEMA IF EXISTS {new} CASCADE")
                if not await connection.fetchval(_MAY_CREATE_SCHEMAS):
                    raise RefusedError(
                        f"To rebuild the {self.place}, its user needs the right to create schemas: "
                        "GRANT CREATE ON DATABASE. Or drop the tables, which are then made again in place."
                    )
                try:
                    await beside.fetch(Statement("SELECT 1", {}))
                    yield beside
                    await connection.execute(f"ANALYZE {', '.join(f'{new}.{name}' for name in tables())}")
                    while not await self._swap(connection, new, old):
                        await asyncio.sleep(0.1)
                finally:
                    await connection.execute(f"DROP SCHEMA IF EXISTS {new} CASCADE")
            finally:
                connection.terminate()
                await beside.close()
        self._announce()

    async def _swap(self, connection: _Connection, new: str, old: str) -> bool:
        """False if a long query was in the way. The views stay, and with them users' grants and views."""
        schema = _quoted(self._schema)
        try:
            async with connection.transaction():
                await connection.execute("SELECT pg_advisory_xact_lock(hashtext($1))", self._schema)
                await self._create_schema(connection)
                # Writers lock the checkpoints first, so in this order none is caught half way.
                _, present = await self._present(connection)
                moves = [f"ALTER TABLE {name} SET SCHEMA {old};" for name in present]
                moves += [f"ALTER TABLE {new}.{name} SET SCHEMA {schema};" for name in tables()]
                if "limits" in present:  # engines have shares in it, which the log does not tell of
                    moves.append(f"INSERT INTO limits SELECT * FROM {old}.limits;")
                moves += [f"DROP SCHEMA {new} CASCADE;", _views()]
                moves += [f"DROP TABLE {old}.{name};" for name in present]
                await connection.execute(
                    f"SET LOCAL lock_timeout = '500ms'; CREATE SCHEMA {old}; {' '.join(moves)} "
                    f"DROP SCHEMA {old}; NOTIFY {schema}"
                )
        except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
            return False
        except asyncpg.DependentObjectsStillExistError as error:
            raise RefusedError(f"The tables cannot be replaced: {error}") from error
        except asyncpg.DuplicateTableError as error:
            raise RefusedError(f"A table that is not Mulligan's is in the way: {error}.") from error
        return True

    async def _watch_others(self) -> None:
        while True:
            with suppress(MulliganError), self._explained():
                await self._listen()
            await asyncio.sleep(1)

    async def _listen(self) -> None:
        connection = await asyncpg.connect(**self._options())
        try:
            lost = asyncio.Event()
            connection.add_termination_listener(lambda _: lost.set())
            await connection.add_listener(self._schema, lambda *_: self._announce())
            self._announce()
            await lost.wait()
        finally:
            connection.terminate()

    async def close(self) -> None:
        await super().close()
        if self._pool:
            with suppress(TimeoutError):  # a pool whose closing is cancelled drops its connections
                await asyncio.wait_for(self._pool.close(), _CONNECT_SECONDS)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except asyncpg.UniqueViolationError as error:
            raise CorruptLogError(f"The log holds an event twice: {error}") from error
        except asyncpg.ClientConfigurationError as error:
            raise RefusedError(f"MULLIGAN_DATABASE cannot be used: {error}") from None
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
            cause = str(error) or "no answer in time"
            raise UnreachableError(f"Cannot use Postgres at {_address(self._url)}: {cause}") from error


async def _keep_session(connection: _Connection) -> None:
    """Calls leave nothing set, so the usual reset would only cost a round trip."""


def _address(url: str) -> str:
    """The hosts and database of a URL. One that could be misread is refused, and is not repeated."""
    with suppress(ValueError):
        parts = urlsplit(url)
        hosts = parts.netloc.rpartition("@")[2]
        if (
            parts.scheme in ("postgres", "postgresql")
            and parts.netloc.count("@") <= 1
            and "@" not in parts.path + parts.fragment
            and all(re.fullmatch(r"(\[.*\]|[^:]*)(:\d{0,5})?", host) for host in hosts.split(","))
            and (bool(parts.path) or "@" not in parts.query)
            and all("=" in setting for setting in parts.query.split("&") if parts.query)
        ):
            return hosts + parts.path
    raise RefusedError(
        "MULLIGAN_DATABASE must be a URL like postgresql://user:password@host:5432/database, "
        "with any of @ / ? # in the password percent-encoded."
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _tables() -> str:
    # Byte order is SQLite's order too, and the quickest to index.
    text = script("tables").replace(" TEXT,", ' TEXT COLLATE "C",')
    return text.replace(" BLOB,", " BYTEA,").replace(" WITHOUT ROWID", "")


def _views() -> str:
    text = script("views").replace("CREATE VIEW", "CREATE OR REPLACE VIEW")
    text = text.replace("THIS_INSTANT", "extract(epoch FROM now()) * 1e6")
    return re.sub(r"TIME_OF\((.*?)\)", r"to_timestamp(\1 / 1e6)", text)


@cache
def _translated(sql: str) -> str:
    """Parameters are numbered as they first occur, which is also the order of a statement's values."""
    names = list(dict.fromkeys(PARAMETER.findall(sql)))
    sql = LIST_PARAMETER.sub(r"= ANY(:\1)", sql)
    return PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", sql)


async def _execute(connection: _Connection, statement: Statement) -> Sequence[Row]:
    rows: Sequence[Row] = await connection.fetch(_translated(statement.sql), *statement.values.values())
    return rows


async def _insert(connection: _Connection, rows: Rows) -> None:
    if rows.table == "events" and len(rows.rows) >= _COPY_FROM_ROWS:
        await connection.copy_records_to_table(rows.table, records=rows.rows, columns=rows.columns)
    elif rows.table == "events":
        await connection.execute(_unnesting(rows.table, rows.columns), *zip(*rows.rows, strict=True))
    else:
        # asyncpg asks of each element of an array whether it is an array too, which costs far more than this.
        await connection.execute(_unpacking(rows.table, rows.columns), to_json(rows.rows).decode())


@cache
def _unpacking(table: str, columns: tuple[str, ...]) -> str:
    types = (tables()[table].types[bare(column)] for column in columns)
    cells = ", ".join(f"(cells ->> {number})::{name}" for number, name in enumerate(types))
    return insertion(table, columns, f"SELECT {cells} FROM jsonb_array_elements($1::jsonb) AS cells")


@cache
def _unnesting(table: str, columns: tuple[str, ...]) -> str:
    types = (tables()[table].types[bare(column)].replace("BLOB", "BYTEA") for column in columns)
    arrays = ", ".join(f"${number}::{name}[]" for number, name in enumerate(types, 1))
    return insertion(table, columns, f"SELECT * FROM unnest({arrays})")
