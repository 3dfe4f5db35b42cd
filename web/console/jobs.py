"""Follows bulk operations for a page. Their orders are in the log, and do not depend on this process."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import structlog

from ...client.operations import Progress
from ...client.shapes import RecordResult, RecordsReport
from ...core.errors import MulliganError

_KEPT = 50
_LISTED = 100

Work = Callable[[Progress], Awaitable[RecordsReport]]


@dataclass(slots=True)
class Job:
    """Of the records that were left alone, are open again or stopped later, it keeps the first hundred."""

    verb: str
    total: int
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    done: int = 0
    finished: bool = False
    logged: asyncio.Event = field(default_factory=asyncio.Event)  # or it has failed before that
    problem: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    left: list[RecordResult] = field(default_factory=list)

    def advance(self, done: int, total: int) -> None:
        self.done, self.total = done, total
        self.logged.set()

    def conclude(self, report: RecordsReport) -> None:
        self.advance(len(report["records"]), len(report["records"]))
        for record in report["records"]:
            outcome = _outcome(record)
            self.counts[outcome] = self.counts.get(outcome, 0) + 1
            if outcome != "closed" and len(self.left) < _LISTED:
                self.left.append(record)


def _outcome(record: RecordResult) -> str:
    if record["skipped"]:
        return "skipped"
    if record["parkedNext"] or record["runFailed"]:
        return "parked" if record["parkedNext"] else "failed"
    return "closed" if record["status"] in ("resolved", "discarded") else "open"


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, tuple[Job, asyncio.Task[None]]] = {}

    def get(self, job: str) -> Job | None:
        return self._jobs[job][0] if job in self._jobs else None

    async def start(self, verb: str, total: int, work: Work) -> Job:
        """Returns once the orders are in the log."""
        for old in [job for job, _ in self._jobs.values() if job.finished][:-_KEPT]:
            del self._jobs[old.id]
        job = Job(verb, total)
        self._jobs[job.id] = job, asyncio.create_task(_carry_out(job, work))
        await job.logged.wait()
        return job


async def _carry_out(job: Job, work: Work) -> None:
    try:
        job.conclude(await work(job.advance))
    except MulliganError as error:
        job.problem = str(error)
    except Exception:
        structlog.get_logger().exception("a bulk operation of the console failed")
        job.problem = "It stopped on an unexpected error. The log of `mulligan serve` says which."
    finally:
        job.finished = True
        job.logged.set()
