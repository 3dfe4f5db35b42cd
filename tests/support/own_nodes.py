"""Nodes as a user writes them, for `MULLIGAN_NODES`."""

import os
import time
from pathlib import Path

from pydantic import BaseModel

from mulligan.nodes import Context, NodeError, node


class StockConfig(BaseModel):
    sku: str


@node("acme:stock", repeatable=True, timeout_seconds=30)
async def stock(config: StockConfig, context: Context) -> int:
    """Counts what is on the shelf."""
    if context.attempt == 1:
        raise NodeError("server", "WAREHOUSE_BUSY", "the warehouse is busy")
    return len(config.sku)


class StuckConfig(BaseModel):
    pid_file: str


@node("acme:stuck")
def stuck(config: StuckConfig, context: Context) -> None:
    Path(config.pid_file).write_text(str(os.getpid()))
    time.sleep(600)
