import shutil
import sqlite3
from contextlib import closing

from tests.support.command import Mulligan
from tests.support.workflows import ECHO, HOOK


def test_an_embedded_backup_taken_while_serving_can_be_restored_and_served(serve, tmp_path):
    home, restored = tmp_path / "home", tmp_path / "restored"
    restored.mkdir(0o700)
    large, key = "x" * 100_000, {"Idempotency-Key": "order-1"}
    with Mulligan(tmp_path, MULLIGAN_HOME=str(home)) as command:
        api = serve(command)
        api.deploy(HOOK + ECHO, "orders")
        kept = api.ended(api.fire(large, name="orders", headers=key))["id"]
        with (
            closing(sqlite3.connect(home / "log.sqlite")) as log,
            closing(sqlite3.connect(restored / "log.sqlite")) as copy,
        ):
            log.backup(copy)
        api.fire(name="orders")
        shutil.copytree(home / "payloads", restored / "payloads")

    with Mulligan(tmp_path, MULLIGAN_HOME=str(restored)) as command:
        command("rebuild")
        command("audit", "verify")
        api = serve(command)
        assert api.fire(name="orders", headers=key) == kept
        assert api.ended(kept)["outputs"]["echo"]["body"] == large
        later = api.ended(api.fire(name="orders"))["id"]
        assert [run["id"] for run in api.runs("orders")] == [kept, later]
