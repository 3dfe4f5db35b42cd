#!/usr/bin/env python3
"""Run a real Kafka broker and a real Postgres on loopback, without Docker."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from scripts.servers.kafka import Kafka
from scripts.servers.machine import ServiceError
from scripts.servers.postgres import Postgres

__all__ = ["Kafka", "Postgres", "ServiceError", "scratch_folder", "temporary_services"]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that Postgres's own user may pass through."""
    with tempfile.TemporaryDirectory(prefix="mulligan-services-") as name:
        os.chmod(name, 0o711)
        yield Path(name)


@contextmanager
def temporary_services(*, brokers: int = 1, secure: bool = False) -> Iterator[tuple[Kafka, Postgres]]:
    """Running servers that end, and whose data goes, with the block."""
    with (
        scratch_folder() as folder,
        Postgres(folder / "postgres", tls=secure) as postgres,
        Kafka(folder / "kafka", brokers=brokers, secure=secure) as kafka,
    ):
        yield kafka, postgres


def _start(options: argparse.Namespace) -> None:
    folder: Path = options.data
    if not folder.exists():
        folder.mkdir(parents=True)
        folder.chmod(0o711)
    postgres = Postgres(folder / "postgres", port=options.postgres_port)
    kafka = Kafka(folder / "kafka", brokers=options.brokers, port=options.kafka_port)
    idle: list[Kafka | Postgres] = [server for server in (postgres, kafka) if not server.running]
    try:
        for server in idle:
            server.start()
    except BaseException:
        for server in idle:
            server.kill()
        raise
    print(f"Kafka and Postgres are running, with their data in {folder}", file=sys.stderr)


def _run_beside(command: list[str]) -> int:
    if not command:
        raise ServiceError("Name a command to run, such as: run -- pytest")
    with temporary_services() as (kafka, postgres):
        addresses = {"MULLIGAN_TEST_KAFKA": kafka.bootstrap, "MULLIGAN_TEST_DATABASE": postgres.url}
        return subprocess.run(command, env={**os.environ, **addresses}).returncode


def _act(options: argparse.Namespace) -> int:
    if options.action == "run":
        return _run_beside(options.command)
    folder: Path = options.data
    # The default is in a folder that everyone may write to, where another user could have planted it.
    if folder.exists() and folder.stat().st_uid != os.geteuid():
        raise ServiceError(f"{folder} belongs to another user. Choose a folder with --data.")
    if options.action == "start":
        _start(options)
    if not (folder / "kafka" / "cluster.json").exists():
        print(f"No services have been started in {folder}", file=sys.stderr)
        return 0 if options.action == "stop" else 1
    kafka, postgres = Kafka(folder / "kafka"), Postgres(folder / "postgres")
    if options.action == "stop":
        kafka.stop()
        postgres.stop()
        return 0
    if options.action == "status":
        print(f"Kafka     {'running' if kafka.running else 'stopped'}  {kafka.bootstrap}")
        print(f"Postgres  {'running' if postgres.running else 'stopped'}  port {postgres.port}")
        return 0 if kafka.running and postgres.running else 1
    print(f"export MULLIGAN_KAFKA={shlex.quote(kafka.bootstrap)}")
    print(f"export MULLIGAN_DATABASE={shlex.quote(postgres.url)}")
    print(f"export MULLIGAN_PAYLOADS={shlex.quote(str(folder.absolute() / 'payloads'))}")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    default = Path("/var/tmp", f"mulligan-services-{os.geteuid()}")
    for name, text in {
        "start": "start both in the background and print the settings that reach them",
        "stop": "stop both and keep their data",
        "status": "say whether they run; exit 1 unless both do",
        "env": "print the settings again",
    }.items():
        action = actions.add_parser(name, help=text)
        action.add_argument("--data", type=Path, default=default, help=f"data folder; {default}")
        if name == "start":
            action.add_argument("--brokers", type=int, choices=(1, 3), default=1, help="for a new folder")
            action.add_argument("--kafka-port", type=int, help="for a new folder; any free one")
            action.add_argument("--postgres-port", type=int, help="for a new folder; any free one")
    beside = actions.add_parser("run", help="run a command, such as pytest, beside throwaway servers")
    beside.add_argument("command", nargs="*")
    try:
        return _act(parser.parse_args())
    except (ServiceError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
