"""The servers and folders of one chaos run, which all go when it ends."""

import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

from scripts.services import Kafka, Postgres, scratch_folder

NAMESPACE = "chaos"

# Three brokers that start over and over share a small machine with everything else.
_FRUGAL_JAVA = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms128m"}


@dataclass
class Stage:
    environment: dict
    kafka: Kafka | None = None
    postgres: Postgres | None = None
    disk: Path | None = None  # the file system of the embedded store, if it has one to itself
    engines: list = field(default_factory=list)


def _environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MULLIGAN_")}
    return inherited | {"PYTHONDONTWRITEBYTECODE": "", "MULLIGAN_TOKEN": secrets.token_hex(16)} | settings


@contextmanager
def kafka_stage(runs):
    with (
        patch.dict(os.environ, _FRUGAL_JAVA),
        scratch_folder() as folder,
        Postgres(folder / "postgres") as postgres,
        Kafka(folder / "kafka", brokers=3) as kafka,
    ):
        environment = _environment(
            MULLIGAN_KAFKA=kafka.bootstrap,
            MULLIGAN_DATABASE=postgres.url,
            MULLIGAN_NAMESPACE=NAMESPACE,
            MULLIGAN_PARTITIONS="4",
            MULLIGAN_PAYLOADS=str(folder / "payloads"),
        )
        yield Stage(environment, kafka, postgres)


@contextmanager
def embedded_stage(runs):
    """On a small file system of its own, where this user may mount one."""
    with scratch_folder() as folder, ExitStack() as mounts:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={200 + runs // 10}m", "chaos", folder]
        mounted = subprocess.run(mount, capture_output=True).returncode == 0
        if mounted:
            mounts.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
        yield Stage(_environment(MULLIGAN_HOME=str(folder / "home")), disk=folder if mounted else None)


STAGES = {"kafka": kafka_stage, "embedded": embedded_stage}
