import asyncio
import gc
import sys
from contextlib import AsyncExitStack

import pytest

from mulligan.log.embedded.log import EmbeddedLog
from mulligan.log.kafka.cluster import KafkaOptions
from mulligan.log.kafka.log import KafkaLog


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def open_embedded(tmp_path, stack):
    async def opened():
        log = await EmbeddedLog.open(tmp_path / "home")
        stack.push_async_callback(log.close)
        return log

    return opened


@pytest.fixture
def open_kafka(services, namespace, stack):
    async def opened(**options):
        defaults = {"bootstrap": services.kafka, "namespace": namespace, "partitions": 2}
        log = await KafkaLog.open(KafkaOptions(**defaults | options))
        stack.push_async_callback(log.close)
        return log

    return opened


@pytest.fixture
def asyncio_errors(caplog):
    """Gives the errors that asyncio has logged in this test, with those that nobody awaited."""
    gc.collect()  # what earlier tests have left is logged in the set-up

    async def logged():
        for _ in range(3):
            await asyncio.sleep(0)
        gc.collect()
        return [repr(each.exc_info[1]) for each in caplog.records if each.name == "asyncio" and each.exc_info]

    return logged


@pytest.fixture
def spawn(stack):
    """Starts a role of `process.py` in a process of its own."""

    async def end(process):
        if process.returncode is None:
            process.kill()
        await process.wait()

    async def spawned(*arguments):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "tests.log.process", *map(str, arguments)),
            cwd=__file__.removesuffix("tests/log/conftest.py"),
            stdout=asyncio.subprocess.PIPE,
        )
        stack.push_async_callback(end, process)
        return process

    return spawned
