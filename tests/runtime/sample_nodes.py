"""Users' nodes for the tests. They are in a module so that a worker process can import them."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

from pydantic import BaseModel

from mulligan.nodes import Config, Context, FilePath, NodeError, OnPort, Url, node


class Anything(Config):
    value: Any = None
    url: Url = ""
    paths: list[FilePath] = []  # noqa: RUF012


class Plain(BaseModel):
    count: int = 0
    names: list[str] = []


def answering(function, **options):
    """An async node `test:answer` whose body is `function(config, context)`."""

    @node("test:answer", **options)
    async def answer(config: Anything, context: Context):
        result = function(config, context)
        return await result if asyncio.iscoroutine(result) else result

    return answer


@node("test:plain")
async def plain(config: Plain, context: Context):
    return config


@node("test:work", ports=["out", "other"])
def work(config: Anything, context: Context):
    match config.value:
        case "pid":
            print("noise")
            return os.getpid()
        case "describe":
            return OnPort(
                "other", Plain(count=context.attempt, names=[context.input, context.idempotency_key])
            )
        case "double":
            rows = context.rows()
            for row in context.input["rows"]:
                rows.add(row * 2)
            return {"rows": rows.finish()}
        case "refuse":
            context.add_secret("fetched-token-1")
            raise NodeError("rate-limit", "SLOW", "fetched-token-1 is too fast", retry_after_seconds=3)
        case {"status": status}:
            raise NodeError("server", "DOWN", "the shop did not take it", status=status)
        case "exit":
            sys.exit(3)
        case "crash":
            os._exit(7)
        case "nap":
            time.sleep(0.05)
            return os.getpid()
        case {"hang": path}:
            child = subprocess.Popen(["sleep", "60"])
            Path(f"{path}.part").write_text(f"{os.getpid()} {child.pid}")
            Path(f"{path}.part").rename(path)
            return sum(range(10**12))  # never lets go of the GIL
    return config.value


def _unreachable(error):
    return NodeError("server", "BANK_CLOSED", str(error), effect="none", unavailable=True)


def _at_the_connection(config, connection):
    return {**config, "url": connection["url"]}


@node("test:call", far_side=lambda config: config.url, on_connection=_at_the_connection)
async def call(config: Anything, context: Context):
    return await asyncio.to_thread(blocking_call.function, config, context)


@node("test:blocking-call", far_side=lambda config: config.url, on_connection=_at_the_connection)
def blocking_call(config: Anything, context: Context):
    """Sends its value, after `input` seconds if that is a float."""
    time.sleep(context.input if isinstance(context.input, float) else 0)
    try:
        with build_opener(ProxyHandler({})).open(config.url, str(config.value).encode()) as response:
            return response.read().decode()
    except URLError as error:
        raise _unreachable(error) from None
