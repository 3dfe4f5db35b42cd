"""How a node is declared, what it may ask of the engine, and how it answers. Built-ins use nothing else."""

import inspect
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from functools import cached_property
from typing import Annotated, Any, Literal, Protocol, TypeVar, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from ..core.errors import MulliganError
from ..core.failure import Effect, Kind
from ..core.plan import OUT, AutoComplete, Directive

VALUE_LIMIT_BYTES = 64 * 1024 * 1024
"""The most that one step holds in memory as one value. Files and row sets go by reference."""

GIVEN_UP_STATUSES = (408, 499)
"""Middleware and proxies answer so when they stop waiting for a handler, which may well go on."""

RawConfig = Mapping[str, Any]
"""A config as the author wrote it: not validated, and with its expressions still text."""
ConfigPath = tuple[str | int, ...]
Resource = TypeVar("Resource")


class Config(BaseModel):
    """A base for a node's config: keys are camelCase, and a field's docstring is its description."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )


@dataclass(frozen=True, slots=True)
class Mark:
    """In a field's `Annotated`, says how the expressions anywhere inside that field are treated.

    `url` and `path`: values land in a URL or a file path, and are kept from changing its structure.
    `literal`: expressions are refused. `deferred`: the field reaches the node as written, and the node calls
    `Context.evaluate`, giving the extra `names`.
    """

    kind: Literal["url", "path", "literal", "deferred"]
    names: tuple[str, ...] = ()


Url = Annotated[str, Mark("url")]
FilePath = Annotated[str, Mark("path")]
LiteralText = Annotated[str, Mark("literal")]


def is_refusal(status: int) -> bool:
    """Whether an HTTP status proves that the server did not act."""
    return 400 <= status < 500 and status not in GIVEN_UP_STATUSES


class NodeError(MulliganError):
    """A failure that a node has classified.

    `effect` is `none` only where the far side provably did nothing. Left out, it is `none` after a refusal
    (`auth`, `config`, `rate-limit`, or a 4xx `status` but 408 and 499) and `unknown` otherwise.
    An `expected` failure goes straight to a wired `error` port, and a `final` one is not retried.
    The kind `stopped` fails the whole run.
    """

    def __init__(
        self,
        kind: Kind,
        code: str,
        message: str,
        *,
        status: int | None = None,
        effect: Effect | None = None,
        details: Mapping[str, Any] | None = None,
        retry_after_seconds: float | None = None,
        expected: bool = False,
        final: bool = False,
    ) -> None:
        if kind not in get_args(Kind):
            raise ValueError(f"{kind!r} is not a kind of failure; use one of {', '.join(get_args(Kind))}")
        if effect not in (None, *get_args(Effect)):
            raise ValueError(f"{effect!r} is not an effect; use none or unknown")
        super().__init__(message)
        refused = kind in ("auth", "config", "rate-limit") if status is None else is_refusal(status)
        self.kind: Kind = kind
        self.code = code
        self.message = message
        self.status = status
        self.effect: Effect = effect or ("none" if refused else "unknown")
        self.details = details or {}
        self.retry_after_seconds = retry_after_seconds
        self.expected = expected
        self.final = final


def too_large(what: str, effect: Effect = "none") -> NodeError:
    """The failure for a value past `VALUE_LIMIT_BYTES`."""
    message = f"{what} is larger than 64 MB, the limit for a value that one step holds in memory"
    return NodeError("data", "VALUE_TOO_LARGE", message, effect=effect)


# A node returns its output (JSON-like data, pydantic models, row sets) or one of the following.


class _Input(Enum):
    INPUT = "input"


INPUT = _Input.INPUT
"""As a node's output: its input, passed on without being read."""


@dataclass(frozen=True, slots=True)
class OnPort:
    """Emit on a port other than the main one."""

    port: str
    output: Any = INPUT


@dataclass(frozen=True, slots=True)
class Bundles:
    """Run a bundle for each element. With a `memo`, a further attempt follows them and may bring more."""

    items: Sequence[Any]
    concurrency: int = 1
    batch_size: int | None = None
    collect: str | None = None
    wait_for_parked: bool = False
    memo: Any = None


@dataclass(frozen=True, slots=True)
class Pause:
    """Wait on a durable timer, then emit the input or, with a `memo`, make a further attempt."""

    until: datetime
    memo: Any = None


@dataclass(frozen=True, slots=True)
class Child:
    """Run a deployed workflow, and end as it does."""

    workflow: str
    input: Any = INPUT


@dataclass(frozen=True, slots=True)
class Settle:
    """Apply a directive to the step whose failure began this error route."""

    directive: Directive
    output: Any = None
    auto_complete: AutoComplete | None = None


class RowWriter(Protocol):
    """Streams a list of any length to the payload store. Its calls block, so they belong in a thread."""

    def add(self, row: Any) -> None: ...

    def finish(self) -> Sequence[Any]:
        """The rows as a lazy list, which goes by reference wherever it stands in an output."""


class Context(Protocol):
    """What a node knows of its attempt."""

    run_id: str
    step_id: int
    node_id: str
    attempt: int
    idempotency_key: str | None
    timeout_seconds: float

    @property
    def in_doubt(self) -> bool:
        """Whether an earlier attempt of this step may have taken effect."""

    @property
    def input(self) -> Any:
        """What arrived on the edge. It is read on first use, and is the node's own copy."""

    @property
    def memo(self) -> Any:
        """What the step's last `Pause` or `Bundles` asked to be reminded of; at first, None."""

    def now(self) -> datetime:
        """The engine's time, in UTC."""

    def evaluate(self, *path: str | int, **names: Any) -> Any:
        """The value of a deferred field, or a part of one, named by its keys as the author wrote them.

        It may read the payload store, so an async node calls it through `asyncio.to_thread`.
        """

    def evaluate_url(self, *path: str | int, **names: Any) -> Any:
        """Like `evaluate`, for a URL or null. The values in a text are percent-encoded."""

    def holds(self, *path: str | int, **names: Any) -> bool:
        """Like `evaluate`, for a condition."""

    def add_secret(self, secret: str) -> None:
        """Keep a credential that was obtained at run time out of everything that is recorded."""

    def rows(self) -> RowWriter: ...

    async def shared(
        self, key: Hashable, create: Callable[[], AbstractAsyncContextManager[Resource]]
    ) -> Resource:
        """A resource such as a connection pool: entered once for each key, and left when the engine stops."""

    def in_line(self, what: str) -> AbstractAsyncContextManager[None]:
        """Goes around the wait for one of a few connections, which `what` names, as in "all 10 connections".

        Before the attempt has started, the wait is free. After, it fails in good time, with no effect.
        """

    @property
    def started(self) -> bool:
        """Whether the attempt's start is in the log. It always is, unless the node `connects_first`."""

    async def sending(self) -> None:
        """Returns once the attempt's start is in the log, so that its effect may follow."""


@dataclass(frozen=True, slots=True)
class Finding:
    """Something wrong or, as a `warning`, doubtful, at a place in a config."""

    path: ConfigPath
    message: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class Companion:
    """An undo or confirm that a node brings along. Its config may hold expressions; `input` is the output."""

    slug: str
    config: RawConfig = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Transaction:
    """What `transactional: true` adds to a step. If `staged`, the undo only discards staged work."""

    undo: Companion | None = None
    confirm: Companion | None = None
    staged: bool = False


@dataclass(frozen=True, eq=False)
class NodeType:
    """A declared node. See `node` for the fields."""

    slug: str
    function: Callable[[Any, Context], Any]
    config: type[BaseModel]
    description: str
    version: int
    ports: tuple[str, ...] | Callable[[RawConfig], Sequence[str]]
    main_port: str
    timeout_seconds: float
    repeatable: bool | Callable[[RawConfig], bool]
    passes_key: bool
    connects_first: bool
    inline: bool
    role: Literal["loop", "merge", "directive"] | None
    expected_failures: bool
    transaction: Callable[[RawConfig], Transaction | None] | None
    check: Callable[[RawConfig], Iterable[Finding]] | None

    def __call__(self, config: Any, context: Context) -> Any:
        return self.function(config, context)

    @property
    def hidden(self) -> bool:
        """Whether it serves only as a `Companion`, so that no workflow file may name it."""
        return "/" in self.slug

    @cached_property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.function)

    @cached_property
    def marks(self) -> dict[tuple[str, ...], Mark]:
        """The marked fields by their keys, with `*` for any element of a list or member of a dict."""
        return dict(_marks(self.config, (), ()))

    def mark_at(self, path: ConfigPath) -> Mark | None:
        """The mark that governs a place in the config."""
        for marked, mark in self.marks.items():
            if len(marked) <= len(path) and all(a in ("*", b) for a, b in zip(marked, path, strict=False)):
                return mark
        return None

    def ports_for(self, config: RawConfig) -> tuple[str, ...]:
        """The ports that it can emit on, less `error`. None at all if it never emits."""
        return tuple(self.ports(config)) if callable(self.ports) else self.ports

    def repeats(self, config: RawConfig) -> bool:
        return self.repeatable(config) if callable(self.repeatable) else self.repeatable

    def validate(self, config: Any) -> BaseModel:
        """The config as its model, or pydantic's `ValidationError`. Unknown keys need `extra="allow"`."""
        return self.config.model_validate(config, extra=self._extra)

    @cached_property
    def _extra(self) -> Literal["forbid"] | None:
        return None if self.config.model_config.get("extra") == "allow" else "forbid"


def _marks(
    annotation: Any, path: tuple[str, ...], enclosing: tuple[type, ...]
) -> Iterator[tuple[tuple[str, ...], Mark]]:
    origin = get_origin(annotation)
    if isinstance(annotation, Mark):
        yield path, annotation
    elif origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if annotation not in enclosing:
            for name, info in annotation.model_fields.items():
                for part in (*info.metadata, info.annotation):
                    yield from _marks(part, (*path, info.alias or name), (*enclosing, annotation))
    else:
        contains = origin is not Annotated and isinstance(origin, type) and issubclass(origin, Iterable)
        for argument in get_args(annotation):
            yield from _marks(argument, (*path, "*") if contains else path, enclosing)


def node(
    slug: str,
    *,
    version: int = 1,
    ports: Sequence[str] | Callable[[RawConfig], Sequence[str]] = (OUT,),
    main_port: str | None = None,
    timeout_seconds: float = 600,
    repeatable: bool | Callable[[RawConfig], bool] = False,
    passes_key: bool | None = None,
    connects_first: bool = False,
    inline: bool = False,
    role: Literal["loop", "merge", "directive"] | None = None,
    expected_failures: bool = False,
    transaction: Callable[[RawConfig], Transaction | None] | None = None,
    check: Callable[[RawConfig], Iterable[Finding]] | None = None,
) -> Callable[[Callable[[Any, Context], Any]], NodeType]:
    """Declare a function of a pydantic config and a `Context` as a node. Its docstring describes it.

    An `async def` runs in the engine, and a plain `def` in a worker process.

    slug: `vendor:name`.
    version: the major version, which a workflow's `nodeVersion` must match.
    ports: where it emits, or a function of the raw config that says so. Empty if it never emits.
    main_port: where plain outputs and substitutes leave. By default `out`, or else the first port.
    timeout_seconds: for a step that states none.
    repeatable: whether a second attempt is harmless, or a function of the raw config that says so.
    passes_key: whether it gives `context.idempotency_key` to the far side. If not, a key is refused.
        By default, whether the function itself mentions `idempotency_key`.
    connects_first: for an `async def` that has no effect until it has awaited `context.sending()`. A step
        that runs once is then recorded as started only there, so that a crash before leaves no doubt.
    inline: a quick plain `def` with no side effect, which runs in the engine as the step is prepared.
    role: the part that it plays in the graph, if any.
    expected_failures: whether it may raise a `NodeError` that is `expected`.
    transaction: the undo and confirm that a raw config asks for.
    check: what `validate` should say of a raw config, beyond what the model says.
    """
    if not isinstance(slug, str) or not re.fullmatch(r"([a-z0-9][\w.-]*[:/])?[a-z0-9][\w.-]*", slug, re.I):
        raise ValueError(f'a node needs a slug such as @node("acme:stock"), not {slug!r}')
    if not 1 <= timeout_seconds <= 7200:
        raise ValueError(f"{slug}: timeout_seconds must be from 1 to 7200")
    if not callable(ports) and (isinstance(ports, str) or "error" in ports):
        raise ValueError(f"{slug}: ports must be a list of names, and `error` is reserved")

    def declare(function: Callable[[Any, Context], Any]) -> NodeType:
        parameters = list(inspect.signature(function).parameters)
        model = get_type_hints(function).get(parameters[0]) if len(parameters) == 2 else None
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise TypeError(f"{slug}: the function must take (config: a pydantic model, context: Context)")
        if inline and inspect.iscoroutinefunction(function):
            raise TypeError(f"{slug}: an inline node must be a plain def")
        if connects_first and not inspect.iscoroutinefunction(function):
            raise TypeError(f"{slug}: a node that connects first must be an async def")
        mentions_key = "idempotency_key" in inspect.unwrap(function).__code__.co_names
        return NodeType(
            slug=slug,
            function=function,
            config=model,
            description=inspect.getdoc(function) or "",
            version=version,
            ports=ports if callable(ports) else tuple(ports),
            main_port=main_port or (OUT if callable(ports) or not ports or OUT in ports else ports[0]),
            timeout_seconds=float(timeout_seconds),
            repeatable=True if inline else repeatable,
            passes_key=mentions_key if passes_key is None else passes_key,
            connects_first=connects_first,
            inline=inline,
            role=role,
            expected_failures=expected_failures,
            transaction=transaction,
            check=check,
        )

    return declare
