"""How a function is declared as a node."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel

from ...core.origins import origin_of
from ...core.plan import OUT
from .config import ConfigPath, Mark, RawConfig, marks_in
from .context import Context

Role = Literal["loop", "merge", "directive", "call", "signal", "claim", "state"]


@dataclass(frozen=True, slots=True)
class Finding:
    """Something wrong or, as a `warning`, doubtful, at a place in a config."""

    path: ConfigPath
    message: str
    hint: str | None = None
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
    role: Role | None
    expected_failures: bool
    transaction: Callable[[RawConfig], Transaction | None] | None
    check: Callable[[RawConfig], Iterable[Finding]] | None
    far_side: str | Callable[..., str | None] | None = None
    on_connection: Callable[[RawConfig, RawConfig], RawConfig] | None = None
    only_reads: bool | Callable[[RawConfig], bool] = False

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
        return dict(marks_in(self.config))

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

    def reads(self, config: RawConfig) -> bool:
        return self.only_reads(config) if callable(self.only_reads) else self.only_reads

    def far_side_for(self, config: BaseModel, context: Context) -> str | None:
        if not callable(self.far_side):
            return self.far_side
        url = self.far_side(config, context) if self._far_side_takes_context else self.far_side(config)
        return None if url is None else str(url)

    @cached_property
    def _far_side_takes_context(self) -> bool:
        return callable(self.far_side) and len(inspect.signature(self.far_side).parameters) > 1

    def validate(self, config: Any) -> BaseModel:
        """The config as its model, or pydantic's `ValidationError`. Unknown keys need `extra="allow"`."""
        return self.config.model_validate(config, extra=self._extra)

    @cached_property
    def _extra(self) -> Literal["forbid"] | None:
        return None if self.config.model_config.get("extra") == "allow" else "forbid"


def node(
    slug: str,
    *,
    version: int = 1,
    ports: Sequence[str] | Callable[[RawConfig], Sequence[str]] = (OUT,),
    main_port: str | None = None,
    timeout_seconds: float = 600,
    repeatable: bool | Callable[[RawConfig], bool] = False,
    only_reads: bool | Callable[[RawConfig], bool] = False,
    passes_key: bool | None = None,
    connects_first: bool = False,
    inline: bool = False,
    role: Role | None = None,
    expected_failures: bool = False,
    transaction: Callable[[RawConfig], Transaction | None] | None = None,
    check: Callable[[RawConfig], Iterable[Finding]] | None = None,
    far_side: str | Callable[..., str | None] | None = None,
    on_connection: Callable[[RawConfig, RawConfig], RawConfig] | None = None,
) -> Callable[[Callable[[Any, Context], Any]], NodeType]:
    """Declare a function of a pydantic config and a `Context` as a node. Its docstring describes it.

    An `async def` runs in the engine, and a plain `def` in a worker process.

    slug: `vendor:name`.
    version: the major version, which a workflow's `nodeVersion` must match.
    ports: where it emits, or a function of the raw config that says so. Empty if it never emits.
    main_port: where plain outputs and substitutes leave. By default `out`, or else the first port.
    timeout_seconds: for a step that states none.
    repeatable: whether a second attempt is harmless, or a function of the raw config that says so.
    only_reads: whether it changes nothing anywhere, or such a function. Its work keeps no key claimed.
    passes_key: whether it gives `context.idempotency_key` to the far side. If not, a key is refused.
        By default, whether the function itself mentions `idempotency_key`.
    connects_first: for an `async def` that has no effect until it has awaited `context.sending()`. A step
        that runs once is then recorded as started only there, so that a crash before leaves no doubt.
    inline: a quick plain `def` with no side effect, which runs in the engine as the step is prepared.
    role: the part that it plays in the graph, if any.
    expected_failures: whether it may raise a `NodeError` that is `expected`.
    transaction: the undo and confirm that a raw config asks for.
    check: what `validate` should say of a raw config, beyond what the model says.
    far_side: a URL of what it calls, or a function that gives one from its config and, if it takes it, its
        context. A node without one is never held or paced.
    on_connection: its config, from its own and a connection's `url`, `auth` and `headers`.
    """
    if not isinstance(slug, str) or not re.fullmatch(r"([a-z0-9][\w.-]*[:/])?[a-z0-9][\w.-]*", slug, re.I):
        raise ValueError(f'a node needs a slug such as @node("acme:stock"), not {slug!r}')
    if not 1 <= timeout_seconds <= 7200:
        raise ValueError(f"{slug}: timeout_seconds must be from 1 to 7200")
    if not callable(ports) and (isinstance(ports, str) or "error" in ports):
        raise ValueError(f"{slug}: ports must be a list of names, and `error` is reserved")
    if isinstance(far_side, str) and origin_of(far_side) is None:
        raise ValueError(
            f"{slug}: far_side must be a URL with a scheme and a host, such as https://bank.example"
        )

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
            far_side=far_side,
            on_connection=on_connection,
            only_reads=role != "call" if inline else only_reads,
        )

    return declare
