"""Orders about a workflow, its revisions and its missed runs."""

from dataclasses import dataclass, field

from ..clock import Instant
from ..data_keys import DataKey
from ..events import (
    Bookmark,
    Parent,
    Provenance,
    UndoneKey,
)
from ..ids import (
    revision_stream,
)
from ..plan import Plan
from ..values import NULL, Value
from .kinds import MissedOrder, Order


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordRevision(Order):
    """Log a plan. Other commands name only revisions that have been recorded."""

    source: str
    plan: Plan

    @property
    def stream(self) -> str:
        return revision_stream(self.plan.revision)


@dataclass(frozen=True, slots=True, kw_only=True)
class Fire(Order):
    """Start the deployed revision as `run`: by hand, or for a `trigger`, in which case it may be missed.

    A `late` firing is a missed run being started, or a retry, and is never missed.
    """

    run: str
    payload: Value = NULL
    vars: str = "{}"
    trigger: str | None = None
    scheduled_at: Instant | None = None
    late: bool = False
    """Whether it starts even where a firing would be missed."""
    retry_of: str | None = None
    original: str | None = None
    undone_keys: tuple[UndoneKey, ...] = ()
    nodes_in_doubt: tuple[str, ...] = ()
    parent: Parent | None = None
    alerting: bool = False
    cancelled: bool = False  # a child whose parent stopped before it could start
    provenance: Provenance = "ordinary"
    awaited: bool = False
    set_back: bool = False
    about: str | None = None
    twin: str | None = None
    """The id that the same delivery has under the other setting of `erasable`."""

    @property
    def is_passed_on(self) -> bool:
        """Whether its data, and so its key, is that of another run or of a missed run."""
        return bool(self.retry_of or self.parent or self.alerting or (self.late and self.data_key))

    @property
    def own_keys(self) -> tuple[DataKey, ...]:
        return (self.data_key,) if self.data_key and not self.is_passed_on else ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Deploy(Order):
    """Make a revision the workflow's own. It activates only a workflow that was not deployed."""

    revision: str
    bookmarks: tuple[Bookmark, ...] = ()
    """Where its triggers would begin to read their topics, as far as the sender could find out."""
    source: str | None = None
    """The text to deploy, if it is not the one that was recorded with the revision."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Undeploy(Order):
    """End a workflow's triggers, and let it take no new work."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SetActive(Order):
    """Activate or deactivate a deployed workflow."""

    active: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class SetState(Order):
    """Change a workflow's state. What runs that have begun set for these names is dropped."""

    values: dict[str, Value] = field(default_factory=dict)
    unset: tuple[str, ...] = ()

    @property
    def own_keys(self) -> tuple[DataKey, ...]:
        return (self.data_key,) if self.data_key else ()


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckSecret(Order):
    """Accepted only by an engine that knows a webhook's secret to be set. It changes nothing."""

    secret: str
    """The name of the secret."""


@dataclass(frozen=True, slots=True, kw_only=True)
class StartMissed(MissedOrder):
    """Start the earliest firing that is left of a missed run."""

    seen_count: int | None = None
    """In place of `seen` in version 1: how many firings were left."""
    deployed: str | None = None
    """The deployed revision, as the sender knows it."""
    force: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class DiscardMissed(MissedOrder):
    """Give up all the firings left of a missed run."""
