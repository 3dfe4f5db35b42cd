import asyncio
from dataclasses import replace

import asyncpg
import pytest

from mulligan.core.exact_json import ExactFloat
from mulligan.core.values import Rows, references
from mulligan.nodes.builtin.sql import functions
from mulligan.nodes.builtin.sql.query import sql
from tests.support.far_sides import cancel, verdict
from tests.support.http_server import closed_port
from tests.support.nodes import NodeBench, run_node


@pytest.fixture
async def admin(services, namespace):
    connection = await asyncpg.connect(services.database, server_settings={"search_path": namespace})
    await connection.execute(f"CREATE SCHEMA {namespace}; CREATE TABLE a (sku text PRIMARY KEY, stock int)")
    yield connection
    await connection.execute(f"DROP SCHEMA {namespace} CASCADE")
    await connection.close()


@pytest.fixture
async def run(services, namespace, admin):
    async with NodeBench() as bench:

        def run(query, *params, **config):
            config |= {"database": f"{services.database}?search_path={namespace}", "query": query}
            return bench.run("sql", config | {"params": "${{ input }}"}, list(params))

        yield run


async def backend_running(admin, marker):
    query = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE '%' || $1 || '%'"
    return await admin.fetchval(query, marker)


async def started(admin, marker):
    async with asyncio.timeout(30):
        while not (pid := await backend_running(admin, marker)):
            await asyncio.sleep(0.01)
    return pid


async def test_writes_are_counted_and_values_stay_values(run):
    hostile = "x'); DROP TABLE a; --"
    assert (await run("INSERT INTO a VALUES ($1, $2), ('b', 2)", hostile, "007")).output == {
        "rows": [],
        "count": 2,
    }
    changed = await run("UPDATE a SET stock = stock + 1 WHERE sku = $1 RETURNING *;", hostile)
    assert changed.output == {"rows": [{"sku": hostile, "stock": 8}], "count": 1}
    assert (await run("SELECT * FROM a WHERE false")).output == {"rows": [], "count": 0}


@pytest.mark.parametrize(
    ("type_name", "given", "returned"),
    [
        ("bigint", "9007199254740993", 9007199254740993),
        ("int", 3.0, 3),
        ("int", "", None),
        ("text", "", ""),
        ("text", 12, "12"),
        ("text", "007", "007"),
        ("numeric", 10**30 + 1, 10**30 + 1),
        ("numeric(10,2)", "12.50", ExactFloat("12.50")),
        ("int", ExactFloat("10.00"), 10),
        ("bigint", 1e16, 10**16),
        ("text", 0.00000012, "0.00000012"),
        ("numeric", ExactFloat("12345678901234567.89"), ExactFloat("12345678901234567.89")),
        ("numeric", 0.1, 0.1),
        ("numeric", "12345678901234567.891", ExactFloat("12345678901234567.891")),
        ("numeric", "NaN", "NaN"),
        ("float8", "Infinity", "Infinity"),
        ("bool", "no", False),
        ("bool", True, True),
        ("date", "2026-04-03", "2026-04-03"),
        ("timestamp", "2026-04-03 10:00", "2026-04-03T10:00:00"),
        ("timestamp", "2026-04-03T10:00:00+00:00", "2026-04-03T10:00:00"),
        ("timestamptz", "2026-04-03T10:00:00.5+02:00", "2026-04-03T08:00:00.500000Z"),
        ("timestamptz", "infinity", "infinity"),
        ("interval", "1 month 2 hours", "P1MT2H"),
        ("uuid", "A" * 32, "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
        ("bytea", "\\x00ff", "\\x00ff"),
        ("jsonb", {"id": 2**70, "a": [1.5, None]}, {"id": 2**70, "a": [1.5, None]}),
        ("jsonb", '{"a": 0.12345678901234567891}', {"a": ExactFloat("0.12345678901234567891")}),
        ("jsonb", "007", "007"),
        ("int[]", [["1", 2], [None, ""]], [[1, 2], [None, None]]),
        ("text[]", ["a,b", 'c"', "", 1], ["a,b", 'c"', "", "1"]),
        ("numeric[]", ["1.5"], [1.5]),
        ("jsonb[]", [{"a": 1}], [{"a": 1}]),
        ("inet", "127.0.0.1", "127.0.0.1"),
        ("daterange", "[2026-01-01,2026-02-01)", "[2026-01-01,2026-02-01)"),
    ],
)
async def test_a_value_goes_in_and_comes_out_without_loss(run, type_name, given, returned):
    [row] = (await run(f"SELECT $1::{type_name} AS value", given)).output["rows"]
    assert (row["value"], type(row["value"])) == (returned, type(returned))


async def test_records_come_as_text(run):
    result = await run("SELECT row(1, true) AS one, ARRAY[row(2, 'a')] AS many, pg_sleep(0) AS nothing")
    assert result.output["rows"] == [{"one": "(1,t)", "many": '{"(2,a)"}', "nothing": None}]


async def test_enums_and_domains_take_text(run, admin):
    await admin.execute("CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN day AS date")
    result = await run("SELECT $1::mood AS mood, $2::day AS day", "ok", "2026-04-03")
    assert result.output["rows"] == [{"mood": "ok", "day": "2026-04-03"}]
    assert (await run("SELECT $1::day", "03.04.2026")).error.kind == "data"


@pytest.mark.parametrize(
    ("type_name", "given"),
    [
        ("numeric", "12,50"),
        ("int", 1.5),
        ("int", 2**40),
        ("date", "03.04.2026"),
        ("daterange", "[03.04.2026,)"),
        ("timestamp", "2026-04-03T10:00:00+02:00"),
        ("time", "10:00-05"),
        ("money", "12,50"),
        ("oid", 1.5),
        ("text", "\ud800"),
        ("int[]", "1"),
        ("text", "a\0"),
    ],
)
async def test_a_value_that_does_not_fit_is_a_data_failure(run, type_name, given):
    error = (await run(f"SELECT $1::{type_name}", given)).error
    assert (error.kind, error.effect) == ("data", "none")


async def test_a_batch_of_rows_loads_as_one_parameter(run):
    rows = [{"sku": f"{number:020}", "stock": str(number)} for number in range(3000)]
    result = await run("INSERT INTO a SELECT * FROM jsonb_populate_recordset(NULL::a, $1)", rows)
    assert result.output["count"] == 3000


@pytest.mark.parametrize(("count", "width"), [(5500, 50), (40, 200_000)])
async def test_a_long_or_wide_result_goes_by_reference(run, count, width):
    result = await run("SELECT n, repeat('x', $2) AS text FROM generate_series(1, $1) n", count, width)
    assert [type(part) for part in references(result.outcome.output)] == [Rows]
    assert result.output["count"] == count
    assert [row["n"] for row in result.output["rows"]] == list(range(1, count + 1))


@pytest.mark.parametrize(
    ("query", "kind", "code"),
    [
        ("INSERT INTO a VALUES ('x'), ('x')", "data", "SQL_23505"),
        ("DO $$ BEGIN RAISE 'no'; END $$", "data", "SQL_P0001"),
        ("SELEC 1", "config", "SQL_42601"),
        ("INSERT INTO a VALUES ('x'); SELECT 1", "config", "SQL_42601"),
        ("SELECT * FROM absent", "config", "SQL_42P01"),
        ("SELECT $1::int", "config", "PARAMETER_COUNT"),
        ("INSERT INTO a VALUES ('x') RETURNING sku, sku", "config", "DUPLICATE_COLUMN"),
        ("INSERT INTO a VALUES ('x') RETURNING a", "config", "UNSUPPORTED_TYPE"),
    ],
)
async def test_an_error_is_classified_and_leaves_nothing_behind(run, query, kind, code):
    assert verdict(await run(query)) == (kind, code, "none")
    assert (await run("SELECT count(*) FROM a")).output["rows"] == [{"count": 0}]


async def test_a_constraint_that_fails_at_commit_has_no_effect(run, admin):
    await admin.execute("ALTER TABLE a ADD CONSTRAINT once UNIQUE (stock) DEFERRABLE INITIALLY DEFERRED")
    result = await run("INSERT INTO a VALUES ('x', 1), ('y', 1)")
    assert (verdict(result), result.details["constraint"]) == (("data", "SQL_23505", "none"), "once")


async def test_a_deadlock_is_a_server_failure_with_no_effect(run, admin):
    await admin.execute("INSERT INTO a VALUES ('x'), ('y')")
    block = "DO $$ BEGIN DELETE FROM a WHERE sku = '{}'; PERFORM pg_sleep(1); DELETE FROM a; END $$"
    results = await asyncio.gather(run(block.format("x")), run(block.format("y")))
    failed = [verdict(result) for result in results if hasattr(result.outcome, "error")]
    assert failed == [("server", "SQL_40P01", "none")]


@pytest.mark.parametrize(
    ("query", "repeats"),
    [
        ("  -- update\n SELECT 'insert', \"delete\", $x$ into $x$, updated_at FROM a", True),
        ("WITH b AS (SELECT 1) (SELECT * FROM b)", True),
        ("WITH b AS (DELETE FROM a RETURNING *) SELECT * FROM b", False),
        ("SELECT * INTO b FROM a", False),
        ("SELECT * FROM a FOR SHARE", False),
        ("SELECT nextval('s')", False),
        ("/* select */ INSERT INTO a VALUES (1)", False),
        ("CALL tidy()", False),
        ("SELECT count(*) FILTER (WHERE a IN (1)), pg_catalog.lower(b)::varchar(3), random() FROM a", True),
        ("SELECT rank() OVER (ORDER BY (a)), coalesce(b, 0), CAST(c AS numeric(9, 2)) FROM a", True),
        ("WITH b (x, y) AS (VALUES (1, 2)), c (z) AS MATERIALIZED (TABLE b) SELECT * FROM c", True),
        ("SELECT * FROM unnest($1::int[]) t (n), unnest($2) WITH ORDINALITY u (m, i) JOIN a USING (n)", True),
        ("SELECT 'f(1)', E'it''s \\' f(1)' /* f(1) /* f(2) */ f(3) */", True),
        ("SELECT dblink_exec('other', 'DELETE FROM a')", False),
        ("SELECT * FROM a, dblink(host, query) AS (n int)", False),
        ("SELECT DISTINCT ON (a) notify(b) FROM a", False),
        ('SELECT public."Notify" /* why */ (1)', False),
        ("SELECT system('ls')", False),
        ("SELECT * FROM a TABLESAMPLE SYSTEM (5) REPEATABLE (1) FETCH FIRST (2) ROWS ONLY", True),
        ("SELECT mine.lower('a')", False),
        ("SELECT /* /* */ ' */ notify(1) -- '", False),
        ("SELECT pg_terminate_backend(1)", False),
        ("SELECT query_to_xml($1, true, true, '')", False),
    ],
)
def test_only_reads_are_repeated(query, repeats):
    assert sql.repeats({"query": query}) is repeats


async def test_the_functions_that_count_as_stable_are_so_to_postgres(admin):
    query = "SELECT proname FROM pg_proc WHERE provolatile = 'v' AND proname = ANY($1) AND oid < 16384"
    assert await admin.fetch(query, list(functions.STABLE | functions.SYNTAX)) == []


async def test_a_function_may_write_unless_the_statement_is_declared_to_read(run, admin):
    await admin.execute(
        "CREATE FUNCTION add() RETURNS int LANGUAGE sql AS $$ INSERT INTO a VALUES ('x') RETURNING 1 $$;"
        "CREATE VIEW hidden AS SELECT add()"
    )
    for refused in (await run("SELECT add()", readOnly=True), await run("SELECT * FROM hidden")):
        assert verdict(refused) == ("config", "SQL_25006", "none")
        assert "readOnly: false" in refused.error.message
    assert (await run("SELECT add()")).output["count"] == 1
    assert sql.repeats({"query": "SELECT add()", "readOnly": True})
    assert not sql.repeats({"query": "SELECT * FROM hidden", "readOnly": False})


@pytest.fixture
async def ticks(admin):
    """`tick()` does what no rollback undoes, as a call to another database does."""
    await admin.execute("""
        CREATE SEQUENCE ticks;
        CREATE FUNCTION tick() RETURNS bigint LANGUAGE sql AS $$ SELECT nextval('ticks') $$;
        CREATE PROCEDURE tick_and_commit() LANGUAGE plpgsql AS $$ BEGIN PERFORM tick(); COMMIT; END $$""")
    return lambda: admin.fetchval("SELECT last_value * is_called::int FROM ticks")


@pytest.mark.parametrize(
    ("query", "params", "effect", "count"),
    [
        ("SELECT 1 / (tick() - 1)", [], "unknown", 1),
        ("INSERT INTO a (sku, stock) VALUES (NULL, tick())", [], "unknown", 1),
        ("DO $$ BEGIN PERFORM tick(); RAISE 'no'; END $$", [], "unknown", 1),
        ("INSERT INTO a (sku, stock) VALUES (tick(), $1)", ["many"], "none", 0),
        ("SELECT tick() FROM absent", [], "none", 0),
        ("INSERT INTO a (sku) VALUES (lower(NULL)) ON CONFLICT (sku) DO NOTHING", [], "none", 0),
        ("CREATE INDEX ON a (absent)", [], "none", 0),
    ],
)
async def test_a_rollback_proves_nothing_once_an_unknown_function_may_have_run(
    run, ticks, query, params, effect, count
):
    assert ((await run(query, *params)).error.effect, await ticks()) == (effect, count)


async def test_a_procedure_that_acts_and_then_commits_is_called_once(run, ticks):
    assert ((await run("CALL tick_and_commit()")).output["count"], await ticks()) == (0, 1)


@pytest.mark.parametrize(
    ("state", "effect"),
    [
        ("08007", "unknown"),
        ("08006", "unknown"),
        ("40003", "unknown"),
        ("XX000", "unknown"),
        ("40001", "none"),
    ],
)
async def test_only_a_refusal_of_the_commit_proves_a_rollback(run, admin, state, effect):
    await admin.execute(f"""
        CREATE FUNCTION answer() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE SQLSTATE '{state}'; END $$;
        CREATE CONSTRAINT TRIGGER answer AFTER INSERT ON a DEFERRABLE INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION answer()""")
    assert verdict(await run("INSERT INTO a VALUES ('x')"))[1:] == (f"SQL_{state}", effect)


async def test_a_write_whose_rows_cannot_be_an_output_is_rolled_back(run, admin):
    result = await run("INSERT INTO a VALUES ('x') RETURNING 'x'::\"char\"")
    assert (verdict(result), await admin.fetchval("SELECT count(*) FROM a")) == (
        ("data", "NOT_JSON", "none"),
        0,
    )


async def test_empty_text_stays_text_in_a_domain_of_text(run, admin):
    await admin.execute("CREATE DOMAIN code AS text")
    assert (await run("SELECT $1::code AS code", "")).output["rows"] == [{"code": ""}]


async def test_statements_that_refuse_a_transaction_run_outside_one(run, admin):
    assert (await run("VACUUM a")).output["count"] == 0
    assert (
        verdict(await run("DO $$ BEGIN INSERT INTO a VALUES ('x'); COMMIT; RAISE 'no'; END $$"))[2]
        == "unknown"
    )
    assert await admin.fetchval("SELECT count(*) FROM a") == 1


async def test_an_expression_in_the_query_is_never_evaluated(run, admin):
    assert (await run("INSERT INTO a VALUES ('${{ input[0] }}')", "x")).error.effect == "none"
    assert await admin.fetchval("SELECT count(*) FROM a") == 0


async def test_connections_are_reused_without_their_settings(run):
    first = await run("SELECT pg_backend_pid() AS pid, set_config('my.name', 'x', false) AS name")
    second = await run("SELECT pg_backend_pid() AS pid, current_setting('my.name') AS name")
    assert second.output["rows"] == [{"pid": first.output["rows"][0]["pid"], "name": ""}]


async def test_cancelling_stops_the_query_on_the_server(run, admin, namespace):
    attempt = asyncio.create_task(run(f"INSERT INTO a SELECT '{namespace}' FROM pg_sleep(600)"))
    await started(admin, namespace)
    await cancel(attempt)
    async with asyncio.timeout(20):
        while await backend_running(admin, namespace):
            await asyncio.sleep(0.01)
    assert (await run("SELECT count(*) FROM a")).output["rows"] == [{"count": 0}]


async def test_a_statement_that_gets_no_connection_in_time_has_no_effect(
    services, admin, namespace, monkeypatch
):
    monkeypatch.setattr("mulligan.nodes.builtin.sql.query.CONNECTIONS_PER_DATABASE", 1)
    config = {"database": services.database, "query": f"SELECT '{namespace}' FROM pg_sleep(600)"}
    async with NodeBench() as bench:
        busy = asyncio.create_task(bench.run("sql", config))
        await started(admin, namespace)
        task = bench.task("sql", config)
        error = (await bench.attempt(replace(task, action=replace(task.action, timeout_seconds=0.1)))).error
        await cancel(busy)
    assert (error.kind, error.code, error.effect) == ("timeout", "CONNECTIONS_BUSY", "none")


@pytest.mark.parametrize(("moment", "effect"), [("IMMEDIATE", "none"), ("DEFERRED", "unknown")])
async def test_a_lost_connection_is_in_doubt_only_during_the_commit(run, admin, moment, effect):
    await admin.execute(f"""
        CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER die AFTER INSERT ON a DEFERRABLE INITIALLY {moment}
            FOR EACH ROW EXECUTE FUNCTION die()""")
    error = (await run("INSERT INTO a VALUES ('x')")).error
    assert (error.kind, error.effect) == ("connection", effect)
    assert (await run("SELECT 1")).output["count"] == 1


async def test_a_database_that_cannot_be_entered_is_named_without_its_password(services):
    cases = [
        (f"postgresql://u:wr0ng-password@127.0.0.1:{closed_port()}/a", "connection"),
        (f"postgresql://u:wr0ng-password@{services.database.rpartition('@')[2]}", "auth"),
        (f"{services.database}_absent", "config"),
        ("postgresql://u:wr0ng-password@127.0.0.1:port/a", "config"),
        ("mysql://127.0.0.1/a", "config"),
    ]
    for url, kind in cases:
        error = (await run_node("sql", {"database": url, "query": "DELETE FROM a"})).error
        assert (error.kind, error.effect) == (kind, "none"), error
        assert "wr0ng" not in repr(error)
