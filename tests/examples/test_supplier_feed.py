import asyncio
import json
from decimal import Decimal

import asyncpg
import pytest

from tests.support.command import ROOT
from tests.support.sftp_server import SftpServer

LINES = [
    "Price list",
    "sku;name;price",
    "007;Grüner Tee;4,50",
    "008;Mate;n/a",
    "",
    "009;Chai;-1",
    "010;Assam;12",
]
GOOD = "\ufeff" + "\r\n".join(LINES)


class Feed:
    def __init__(self, mulligan, sftp, folder, mailbox, database):
        self.mulligan, self.folder, self.database = mulligan, folder, database
        self.variables = {"server": sftp.url, "hostKey": sftp.access["hostKey"], "smtp": mailbox.url}

    def run(self, exits):
        flags = [f"--var={name}={value}" for name, value in self.variables.items()]
        return self.mulligan.json("run", ROOT / "examples/supplier-feed.yaml", *flags, exits=exits)

    def files(self):
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file())

    def prices(self):
        return {row["sku"]: row["price"] for row in query(self.database, "SELECT * FROM articles")}


def query(url, statement):
    async def ask():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetch(statement)
        finally:
            await connection.close()

    return asyncio.run(ask())


@pytest.fixture
def feed(isolated, services, namespace, mailbox, tmp_path):
    query(services.database, f"CREATE SCHEMA {namespace}")
    database = f"{services.database}?search_path={namespace}"
    query(
        database, "CREATE TABLE articles (sku text PRIMARY KEY, name text, price numeric CHECK (price >= 0))"
    )
    folder = tmp_path / "server"
    (folder / "inbox").mkdir(parents=True)
    with SftpServer(folder) as sftp:
        isolated.settings = {
            **isolated.settings,
            "MULLIGAN_SECRET_SFTP_PASSWORD": sftp.access["password"],
            "MULLIGAN_SECRET_DATABASE": database,
        }
        if isolated.on_kafka:
            isolated.serve()
        yield Feed(isolated, sftp, folder, mailbox, database)


def test_good_rows_load_and_bad_ones_are_parked_until_they_are_fixed(feed, mailbox):
    (feed.folder / "inbox/prices.csv").write_bytes(GOOD.encode())
    run = feed.run(exits=3)
    assert feed.prices() == {"007": Decimal("4.5"), "010": 12}
    assert (feed.files(), mailbox.mails) == (["done/prices.csv"], [])

    unreadable, negative = feed.mulligan.list("incomplete", "list", "--run", run["id"])
    assert (unreadable["error"]["code"], negative["error"]["code"]) == ("BAD_CONVERSION", "SQL_23514")
    feed.mulligan(
        "incomplete",
        "resume",
        unreadable["id"],
        "--item",
        json.dumps({**unreadable["item"], "price": "3,10"}),
    )
    feed.mulligan("incomplete", "discard", negative["id"])
    assert feed.prices() == {"007": Decimal("4.5"), "008": Decimal("3.1"), "010": 12}
    assert feed.mulligan.json("show", run["id"])["status"] == "succeeded"


def test_a_file_that_is_unreadable_or_empty_is_moved_aside_and_reported(feed, mailbox):
    bad = {"a.csv": (b"sku;name;price\n1;Gr\xfcn;2\n", "BAD_ENCODING"), "b.csv": (b"", "EMPTY_FILE")}
    bad["c.csv"] = (b"sku;name;price\n", "NO_ROWS")
    for name, (content, code) in bad.items():
        (feed.folder / "inbox" / name).write_bytes(content)
        reason = feed.run(exits=1)["reason"]
        assert (reason["code"], reason["details"]["cause"]["code"]) == ("BAD_FEED", code)
        assert reason["message"].startswith(f"{name} cannot be loaded: ")
    assert feed.files() == [f"failed/{name}" for name in bad]
    assert [mail.message["Subject"] for mail in mailbox.mails] == [
        f"The feed {name} was not loaded" for name in bad
    ]
    assert feed.prices() == {}
