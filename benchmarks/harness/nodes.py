"""The benchmarks' own nodes, written as a user would write them."""

import time
from typing import Any

from benchmarks.harness.workloads import execute
from mulligan.nodes import Config, Context, NodeError, node


class StepConfig(Config):
    number: int
    position: int = 0
    failures: int = 0


@node("bench:step")
async def step(config: StepConfig, context: Context) -> int:
    """Counts its execution, fails the first few, and emits the number."""
    try:
        return execute(config.number, config.position, config.failures)
    except ConnectionError as error:
        raise NodeError("connection", "PLANNED", str(error), effect="none") from None


class RowsConfig(Config):
    rows: list[dict[str, Any]]


@node("bench:rows")
async def rows(config: RowsConfig, context: Context) -> int:
    """Counts an execution for the number in each row."""
    for row in config.rows:
        execute(int(row["number"]), 0, 0)
    return len(config.rows)


@node("bench:clock")
async def clock(config: Config, context: Context) -> float:
    """Emits the time at which it was executed."""
    return time.time()
