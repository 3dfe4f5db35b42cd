"""The events of a workflow, its revisions and its missed runs."""

from dataclasses import field
from typing import Literal

from ..clock import Instant
from ..plan import Plan
from ..values import Value
from .envelope import Body, immutable
from .runs import Gate, Provenance
from .state import StateEntry
from .topics import Reading

MissedReason = Literal["downtime", "overlap", "inactive", "undecodable", "gone", "restore"]


@immutable
class Seat:
    """A run's turn in its workflow's line, which keeps others from overlapping it."""

    run: str
    trigger: str | None
    gate: Gate
    state: Literal["waiting", "admitted", "resting", "returning", "holding"]
    """It has not begun; is at work; only waits; needs a place again; or has ended with open records."""
    keyed: bool = False
    order_key: str | None = None
    """A keyed digest of the key by which it takes turns."""
    concurrency: int | None = None
    """The cap of the run's own revision."""
    since_seq: int = 0
    """The `seq` of the event by which it joined the line."""
    asked_seq: int = 0


@immutable
class RevisionRecorded(Body):
    """A definition and the plan that it compiled to. The only event of its stream."""

    source: str
    plan: Plan


@immutable
class WorkflowDeployed(Body):
    """This event's revision takes the workflow's triggers and new runs."""

    active: bool
    actor: str | None
    reason: str | None
    source: str | None = None
    """The text that was deployed, if it is not the one that was recorded with the revision."""


@immutable
class WorkflowUndeployed(Body):
    """Its triggers end, and it takes no new work. What is open goes on, with this event's revision."""

    actor: str | None
    reason: str | None


@immutable
class WorkflowActivated(Body):
    """Firings start runs again, and the count of errors is 0."""

    actor: str | None
    reason: str | None


@immutable
class WorkflowDeactivated(Body):
    """Firings become missed runs. With no `actor`, `last_run` was one failure in a row too many."""

    last_run: str | None
    """The run whose failure was one too many."""
    actor: str | None
    reason: str | None


@immutable
class ScheduleAdvanced(Body):
    """Every firing of the trigger up to `through` has been started or missed."""

    trigger: str
    through: Instant
    """The time up to which firings are accounted for."""


@immutable
class SeatTaken(Body):
    """A run joins the workflow's line, or stands differently in it."""

    seat: Seat
    """The run's place."""


@immutable
class RunCounted(Body):
    """The workflow takes note of the end of `counted_run`, which gives up its turn unless it `holds` it."""

    counted_run: str
    """The run that ended."""
    holds: bool
    consecutive_errors: int
    last_succeeded_at: Instant | None
    in_line: bool = True
    """False if the run had no seat in the workflow's line."""


@immutable
class WorkflowSummarized(Body):
    """The workflow's whole state, so that recovery need not read its earlier events."""

    active: bool
    consecutive_errors: int
    last_succeeded_at: Instant | None
    cursors: dict[str, Instant]
    """For each schedule, the time up to which firings are accounted for."""
    seats: tuple[Seat, ...]
    """The runs in line."""
    changed_seq: int = 0
    """The `seq` of the last deployment, undeployment, activation or deactivation."""
    state: dict[str, StateEntry] = field(default_factory=dict)
    """The workflow's state, by name."""
    reading: Reading = field(default_factory=Reading)
    """Where its triggers stand in their topics."""
    undeployed: bool = False
    """Whether it has been undeployed since its last deployment."""
    deployed_seq: int = 0
    """The `seq` of the last deployment or undeployment."""
    text_digest: str | None = None
    """A digest of the last deployment's `source`, if it has one."""


@immutable
class RunMissed(Body):
    """`count` firings, from `scheduled_at` to `through`, started no run. The first would be `firing`."""

    missed: str
    firing: str
    """The id that the first firing's run would have."""
    trigger: str
    scheduled_at: Instant
    through: Instant
    """When the last of the firings was due."""
    count: int
    """How many firings were missed."""
    reason: MissedReason
    """Why no run started."""
    payload: Value
    alerting: bool
    provenance: Provenance = "ordinary"
    about: str | None = None


@immutable
class MissedRunStarted(Body):
    """The earliest firing left is now `started_run`. `remaining` stay missed, the first at `next_at`."""

    missed: str
    started_run: str
    """The run that was started."""
    remaining: int
    """How many firings are still missed."""
    next_at: Instant | None
    """When the first of those was due."""
    actor: str | None
    reason: str | None


@immutable
class MissedRunDiscarded(Body):
    """The firings that were left will never start."""

    missed: str
    actor: str | None
    reason: str | None
