"""The steps of one run, and their counts by node."""

from dataclasses import asdict, dataclass
from typing import Literal, get_args

from ..core.clock import Instant
from ..core.events import OutputSupplied, Phase
from ..core.failure import Failure
from ..core.values import Value
from ..schemas.codec import decode_event
from .database import Database, Row, model
from .paging import Page, page_of, place_in, rows_for
from .statements import statement

StepState = Literal[
    "running",
    "retrying",
    "waiting",
    "succeeded",
    "failed",
    "routed",
    "committed",
    "ignored",
    "substituted",
    "skipped",
    "parked",
    "cancelled",
    "undone",
    "discarded",
    "superseded",
]
"""`routed` and `committed` are failures that left by the `error` port, or ended the run by `commit`."""


def plain_status(state: str) -> str:
    return "failed" if state in ("routed", "committed") else state


def bundle_text(bundle: tuple[int, ...]) -> str:
    return ".".join(map(str, bundle))


@dataclass(frozen=True, slots=True)
class Step:
    """An undo or confirm is a step of its own, with a `target`. `due_at` ends a backoff or a wait.

    An output that a person typed in has the event that `supplied` it.
    """

    id: int
    node: str
    bundle: tuple[int, ...]
    phase: Phase
    state: StepState
    attempts: int
    port: str | None
    label: str | None
    target: int | None
    child: str | None
    started_at: Instant
    finished_at: Instant | None
    due_at: Instant | None
    output: Value | None
    error: Failure | None
    supplied: OutputSupplied | None

    @property
    def status(self) -> str:
        """The word for the step in JSON."""
        return plain_status(self.state)


@dataclass(frozen=True, slots=True, kw_only=True)
class StepFilter:
    """`statuses` takes states too. A `troubled` step has an error, or had more than one attempt."""

    ids: tuple[int, ...] | None = None
    node: str | None = None
    statuses: tuple[str, ...] = ()
    phase: Phase | None = None
    bundle: tuple[int, ...] | None = None
    troubled: bool = False


@dataclass(frozen=True, slots=True)
class NodeCount:
    node: str
    phase: Phase
    state: StepState
    port: str | None
    steps: int


@dataclass(frozen=True, slots=True)
class BundleTally:
    """The bundles of a loop node, over all its steps. The rest of `total` is active or has not begun."""

    node: str
    total: int
    succeeded: int
    failed: int
    parked: int


ALL_STEPS = StepFilter()


class Steps:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, run: str, step: int) -> Step | None:
        return next(iter((await self.page(run, StepFilter(ids=(step,)))).items), None)

    async def page(
        self, run: str, only: StepFilter = ALL_STEPS, *, limit: int = 200, cursor: str | None = None
    ) -> Page[Step]:
        """In the order of their ids."""
        states = [state for state in get_args(StepState) if {state, plain_status(state)} & set(only.statuses)]
        parameters = asdict(only) | {
            "states": states if only.statuses else None,
            "bundle": None if only.bundle is None else bundle_text(only.bundle),
        }
        place = place_in(cursor, last_step=int)
        rows = await self._database.fetch(
            statement("steps", run=run, **parameters, **place, limit=rows_for(limit))
        )
        return page_of(rows, limit, _step, lambda row: [row[0]])

    async def node_counts(self, run: str) -> list[NodeCount]:
        return [NodeCount(*row) for row in await self._database.fetch(statement("node_counts", run=run))]

    async def bundle_tallies(self, run: str) -> list[BundleTally]:
        return [BundleTally(*row) for row in await self._database.fetch(statement("bundle_tallies", run=run))]


def _step(row: Row) -> Step:
    step, node, bundle, *columns, output, error = row
    positions = tuple(map(int, bundle.split("."))) if bundle else ()
    emitted, failed = (decode_event(data).body if data else None for data in (output, error))
    values = getattr(emitted, "output", None), getattr(failed, "error", None)
    supplied = emitted if isinstance(emitted, OutputSupplied) else None
    return model(Step, step, node, positions, *columns, *values, supplied)
