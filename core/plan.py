"""A compiled workflow: all that the core needs to know of a definition, with every default filled in.

A plan is logged, so no upgrade of the compiler or of a node changes how a history folds.
Fields marked "template" are JSON text whose strings may hold expressions. The core only passes them on.
"""

from dataclasses import dataclass, field
from typing import Literal

from .failure import RETRIED_BY_DEFAULT, Kind

Strategy = Literal["fixed", "linear", "exponential"]
Directive = Literal["rollback", "commit", "resume", "ignore", "break"]

OUT, ERROR, ITEM, DONE = "out", "error", "item", "done"


@dataclass(frozen=True, slots=True)
class Retry:
    """How often a step is tried, and how long it waits in between. `stated` if the author wrote the block."""

    max_attempts: int = 3
    backoff_seconds: float = 1.0
    strategy: Strategy = "exponential"
    max_backoff_seconds: float = 3600.0
    jitter: float = 0.1
    retry_on: tuple[Kind, ...] = RETRIED_BY_DEFAULT
    stated: bool = False


@dataclass(frozen=True, slots=True)
class AutoComplete:
    """How often a parked step is resumed on a timer."""

    attempts: int = 3
    interval_seconds: float = 900.0
    strategy: Strategy = "fixed"


@dataclass(frozen=True, slots=True)
class OnError:
    """What follows when a step's attempts are used up. `fail` compiles to `rollback`."""

    directive: Directive | Literal["route"] = "rollback"
    output: str = "null"  # template: the substitute, for `resume`
    auto_complete: AutoComplete | None = None


@dataclass(frozen=True, slots=True)
class Action:
    """Something to attempt: a node's own work, its undo or its confirm."""

    slug: str
    config: str = "{}"  # template
    retry: Retry = Retry()
    timeout_seconds: float = 60.0
    timeout_stated: bool = False
    repeatable: bool = True  # the verdict, after the node type, `idempotencyKey` and `repeatable`
    idempotency_key: str | None = None  # a string with expressions
    version: int = 1


@dataclass(frozen=True, slots=True)
class Node:
    """A node and its place in the graph. `core.graph.link` works out the fields after `bundle_label`."""

    id: str
    action: Action
    on_error: OnError = OnError()
    undo: Action | None = None
    confirm: Action | None = None
    staged: bool = False  # its undo only discards staged work, so a plain cancel runs it too
    per_second: float | None = None
    is_merge: bool = False
    is_loop: bool = False
    main_port: str = OUT  # where a substitute or a supplied output leaves
    bundle_label: str | None = None  # of a loop: a string with expressions
    edges: dict[str, tuple[str, ...]] = field(default_factory=dict)  # port: the nodes that it feeds
    loops: tuple[str, ...] = ()  # the enclosing loops, outermost first
    merges: tuple[str, ...] = ()  # the merges of its own bundle that it can reach
    on_route: bool = False  # every path to it passes an `error` edge
    final: bool = False  # outside loops, and feeds nothing but by `error` or `item`


@dataclass(frozen=True, slots=True)
class Schedule:
    """A trigger that fires on a cron line, or on each multiple of `every_seconds` since 1970."""

    id: str
    cron: str | None = None
    every_seconds: float | None = None
    timezone: str = "UTC"
    overlap: Literal["skip", "queue", "allow"] = "skip"
    catch_up: Literal["none", "latest", "all"] = "none"


@dataclass(frozen=True, slots=True)
class Webhook:
    """A trigger that fires on an HTTP request. `secret` is the name of one, and null if it is public."""

    id: str
    secret: str | None = None
    mode: Literal["async", "sync"] = "async"
    keep: tuple[str, ...] = field(
        default=(), repr=False
    )  # a revision hashes the repr, and the file says this


@dataclass(frozen=True, slots=True)
class Alert:
    """A trigger that fires on what happens to other workflows. An empty filter lets everything through."""

    id: str
    on: Literal["run-ended", "run-missed", "workflow-deactivated"]
    workflows: tuple[str, ...] = ()
    statuses: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Plan:
    """One revision of a workflow. `nodes` is in topological order."""

    workflow: str
    revision: str
    nodes: dict[str, Node]
    starts: tuple[str, ...]
    vars: str = "{}"  # a JSON object
    label: str | None = None  # a string with expressions
    sequential: bool = False
    max_consecutive_errors: int = 3
    schedules: tuple[Schedule, ...] = ()
    webhooks: tuple[Webhook, ...] = ()
    alerts: tuple[Alert, ...] = ()
