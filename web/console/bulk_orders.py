"""Follows bulk operations for a page. Their orders are in the log, and do not depend on this process."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ...core.errors import MulliganError
from ...operations.arguments.keys import Progress
from ...operations.incomplete.outcomes import RecordResult, RecordsReport
from ...runtime.logger import logger

_KEPT = 50
_LISTED = 100

Work = Callable[[Progress], Awaitable[RecordsReport]]


@dataclass(slots=True)
class BulkOrder:
    """Of the records that were left alone, are open again or stopped later, it keeps the first hundred."""

    verb: str
    total: int
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    done: int = 0
    finished: bool = False
    logged: asyncio.Event = field(default_factory=asyncio.Event)  # or it has failed before that
    problem: str | None = None
    counts: Counter[str] = field(default_factory=Counter)
    left: list[RecordResult] = field(default_factory=list)

    def advance(self, done: int, total: int) -> None:
        self.done, self.total = done, total
        self.logged.set()

    def conclude(self, report: RecordsReport) -> None:
        self.advance(len(report["records"]), len(report["records"]))
        for record in report["records"]:
            outcome = _outcome(record)
            self.counts[outcome] += 1
            if outcome != "closed" and len(self.left) < _LISTED:
                self.left.append(record)


def _outcome(record: RecordResult) -> str:
    if record["skipped"]:
        return "skipped"
    if record["parkedNext"] or record["runFailed"]:
        return "parked" if record["parkedNext"] else "failed"
    return "closed" if record["status"] in ("resolved", "discarded") else "open"


class BulkOrders:
    def __init__(self) -> None:
        self._orders: dict[str, tuple[BulkOrder, asyncio.Task[None]]] = {}

    def get(self, order: str) -> BulkOrder | None:
        return self._orders[order][0] if order in self._orders else None

    async def start(self, verb: str, total: int, work: Work) -> BulkOrder:
        """Returns once the orders are in the log."""
        for old in [order for order, _ in self._orders.values() if order.finished][:-_KEPT]:
            del self._orders[old.id]
        order = BulkOrder(verb, total)
        self._orders[order.id] = order, asyncio.create_task(_carry_out(order, work))
        await order.logged.wait()
        return order


async def _carry_out(order: BulkOrder, work: Work) -> None:
    try:
        order.conclude(await work(order.advance))
    except MulliganError as error:
        order.problem = str(error)
    except Exception:
        logger().exception("a bulk operation of the console failed")
        order.problem = "It stopped on an unexpected error. The log of `mulligan serve` says which."
    finally:
        order.finished = True
        order.logged.set()
