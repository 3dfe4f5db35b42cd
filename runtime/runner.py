"""The engine's one door to nodes: prepare an attempt without any side effect, and then execute it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

from ..core.attempts import TOO_LATE, Emit, Fail, Outcome, Task, TimedOut
from ..core.clock import Instant
from ..core.connection import Connection
from ..core.decision import KeyFound
from ..core.plan import OUT, Action, Plan
from ..core.values import VALUE_LIMIT_BYTES, Inline, Value
from ..expressions.errors import LongEvaluationError
from ..expressions.template import Template, compile_string, compile_template
from ..log.clock import wall_clock
from ..log.interface import Payloads
from ..nodes.catalog import Catalog, is_built_in, stops_run
from ..nodes.interface import ConfigPath, NodeError, NodeType
from ..nodes.jsontext import decode
from .attempt import Attempt, Facilities
from .configs import node_config, resolver
from .connecting import Connecting
from .deadlines import TooLateError, in_time
from .failures import clipped
from .far_sides import far_side_of, on_connection
from .handover import hand_over, refuse_masked_settings
from .keys import idempotency_key, order_key
from .questions import answer_of
from .secrets.concealment import Scrubbers
from .secrets.sources import Secrets
from .values.data import with_lists
from .values.reader import WouldBlock

if TYPE_CHECKING:
    from .workers.pool import Workers

Result = TypeVar("Result")

MAX_WORKERS = 16

_THREADS = 8
_LABEL_CHARACTERS = 200
_FAULTS = (Exception, SystemExit)


@dataclass(slots=True)
class Prepared:
    """An attempt that is ready to be recorded. With an `outcome` it has ended, and is not to be executed."""

    config: Value | None = None
    key: str | None = None
    label: str | None = None
    outcome: Outcome | None = None
    far_side: str | None = None
    connection_revision: str | None = None
    nodes: Mapping[str, Value] | None = None  # what it saw, if it has a `reconcile`
    connects_first: bool = False
    unmasked: bool = False  # it has read what a mask in earlier data stands for
    computed: bool = False  # and has done more with that than pass it on
    work: tuple[Attempt, BaseModel, Any] | None = None  # the runner's own: context, model and its data

    def hold_to(self, deadline: Instant, strict: bool = True) -> None:
        """From then on it sends nothing. Unless `strict`, it may wait for its whole timeout from now."""
        if self.work is not None:
            self.work[0].hold_to(deadline, strict)


class Runner:
    def __init__(
        self,
        catalog: Catalog,
        payloads: Payloads,
        secrets: Secrets | None = None,
        *,
        clock: Callable[[], Instant] = wall_clock,
    ) -> None:
        secrets = secrets or Secrets()
        self._catalog = catalog
        self._facilities = Facilities(payloads, secrets, Scrubbers(secrets), clock)
        self.worker_places = asyncio.Semaphore(MAX_WORKERS)
        self._workers: Workers | None = None
        # Its own threads, so that writes which wait for the payload store hold up no name lookup.
        self._threads = ThreadPoolExecutor(_THREADS, "mulligan-runner")

    def needs_worker(self, task: Task) -> bool:
        """If so, hold one of `worker_places` from before the attempt starts until it ends."""
        return task.action.slug in self._catalog.in_workers

    def know_connections(self, deployed: Callable[[], Mapping[str, Connection]]) -> None:
        """Their secrets are masked in all steps of the workflows that use them."""
        self._facilities.scrubbers.connections = deployed

    def provide(self, key: str, resource: object) -> None:
        """What a node's `context.shared` gives for that key."""
        self._facilities.resources[key] = resource

    def lacks_connections(self, plan: Plan) -> bool:
        return self._facilities.scrubbers.lacks_connections(plan)

    def prepare_now(self, task: Task) -> Prepared | None:
        """Prepare at once, or return None if that would need I/O or long work."""
        if not self._catalog.is_loaded(task.action.slug):
            return None
        if task.waits and not self._facilities.secrets.links.is_ready and "signal_url" in task.action.config:
            return None
        try:
            return self._prepare(Attempt(task, self._facilities, quick=True))
        except (WouldBlock, LongEvaluationError):
            return None

    async def prepare(self, task: Task) -> Prepared:
        attempt = Attempt(task, self._facilities, quick=False)
        return await self._on_thread(attempt, self._prepare, attempt)

    async def execute(
        self,
        prepared: Prepared,
        key: str | None,
        returned: Callable[[], None] | None = None,
        record_start: Callable[[], Awaitable[None]] | None = None,
        cleared: Callable[[], Awaitable[None]] | None = None,
    ) -> Outcome:
        """Run the node. It raises only if it is cancelled.

        `returned` is called once the node has answered. What follows is storing, which no timeout may cut.
        With `record_start` the attempt has not started yet, and a node that connects first awaits that.
        It awaits `cleared` at the same point, which may keep a started attempt from sending.
        """
        assert prepared.work, "an attempt that ended as it was prepared cannot be executed"
        attempt, config, data = prepared.work
        attempt.idempotency_key, attempt.writes.abandoned, attempt.cleared = key, False, cleared
        declared = attempt.node_config.declared
        if attempt.overdue:
            return TOO_LATE
        try:
            if record_start is not None:
                attempt.connecting = Connecting(attempt.timeout_seconds)
                work = in_time(declared.function(config, attempt), attempt.is_out_of_time)
                answer = await attempt.connecting.connect_first(work, record_start)
            elif declared.is_async:
                answer = await in_time(declared.function(config, attempt), attempt.is_out_of_time)
            else:
                answer = await self._worker_pool().run(declared, data, attempt)
        except TooLateError:
            says_when = declared.connects_first or not declared.is_async
            return TOO_LATE if says_when and not attempt.let_go else TimedOut()
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if task and not task.cancelling():  # something that the node awaited was cancelled
                return attempt.failure(error)
            attempt.writes.abandoned = True
            raise
        except (*_FAULTS, BaseExceptionGroup) as error:
            attempt.writes.abandoned = True
            return attempt.failure(error)
        if returned:
            returned()
        try:
            attempt.reader.quick = True
            try:
                return self._outcome(attempt, answer)
            except (WouldBlock, LongEvaluationError):
                attempt.reader.quick = False
            return await self._on_thread(attempt, self._outcome, attempt, answer)
        except _FAULTS as error:
            return attempt.failure(error, "unknown")

    async def substitute(self, task: Task, template: str) -> Emit | Fail:
        """The output that stands in for a failed step's."""
        return await self._evaluate(self._substitute, task, template)

    async def find_key(self, task: Task, template: str) -> KeyFound:
        """The key by which a run takes turns."""
        return await self._evaluate(_key_found, task, template)

    async def _evaluate(self, work: Callable[[Attempt, str], Result], task: Task, template: str) -> Result:
        attempt = Attempt(task, self._facilities, quick=True)
        try:
            return work(attempt, template)
        except (WouldBlock, LongEvaluationError):
            attempt.reader.quick = False
        return await self._on_thread(attempt, work, attempt, template)

    async def aclose(self) -> None:
        self._facilities.closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._workers:
            await self._workers.close()
        await self._facilities.exits.aclose()

    def _outcome(self, attempt: Attempt, answer: Any) -> Outcome:
        outcome = attempt.outcome(answer)
        return answer_of(attempt, outcome, self._facilities) if attempt.task.question else outcome

    def _prepare(self, attempt: Attempt) -> Prepared:
        task, scope, reader = attempt.task, attempt.scope, attempt.reader
        prepared = Prepared(label=None if task.label is None else _label(attempt, task.label))
        prepared.nodes = task.outputs if task.action.reconcile else None
        scope.unmasked = scope.computed = False  # nothing depends on a label
        try:
            declared = self._catalog.get(task.action.slug)
            if declared is None or declared.version != task.action.version:
                raise _mismatch(task.action, declared)
            attempt.node_config = node_config(declared, task.action.config)
            attempt.keyring.makes_output = declared.role == "directive"
            data, shown = attempt.node_config.resolve(scope)
            if task.action.connection is not None:
                data, shown = on_connection(attempt, data, shown)
            prepared.config = attempt.recorded(shown)
            if task.action.idempotency_key is not None:
                prepared.key = idempotency_key(attempt, task.action.idempotency_key)
            ours = is_built_in(declared.slug)
            # All that an inline built-in answers is recorded, so it gets masks, and hands them on.
            attempt.from_history = ours and declared.inline
            if attempt.from_history and scope.concealed:
                refuse_masked_settings(declared, shown)
            data = shown if attempt.from_history else with_lists(data, reader)
            if not attempt.from_history:
                hand_over(attempt, data)
            reader.allowance_bytes = VALUE_LIMIT_BYTES
            config = attempt.node_config.validate(data, scope)
            reader.allowance_bytes = None
            if declared.inline:
                prepared.outcome = self._outcome(attempt, declared.function(config, attempt))
                if attempt.evaluated:
                    for path, value in attempt.evaluated.items():
                        shown = _replaced(shown, path, value)
                    prepared.config = attempt.recorded(shown)
            else:
                if declared.is_async and not ours and type(task.input) is not Inline:
                    _read_ahead(attempt)
                if declared.far_side or task.connection:
                    prepared.far_side = far_side_of(attempt, config)
                    prepared.connection_revision = task.connection.revision if task.connection else None
                reader.quick = False
                prepared.work, prepared.connects_first = (attempt, config, data), declared.connects_first
        except LongEvaluationError:
            raise
        except _FAULTS as error:
            failure = attempt.failure(error, "none")
            # A slip in its message must not let an `onError` turn a stop into a green run.
            prepared.outcome = replace(failure, stops_run=True) if stops_run(task.action) else failure
        prepared.unmasked, prepared.computed = scope.unmasked, scope.computed
        return prepared

    def _substitute(self, attempt: Attempt, template: str) -> Emit | Fail:
        attempt.from_history = attempt.keyring.makes_output = True
        node = attempt.task.plan.nodes.get(attempt.task.node)
        try:
            _, shown = resolver(compile_template(template), decode(template))(attempt.scope)
            return Emit(attempt.packed(shown), node.main_port if node else OUT)
        except LongEvaluationError:
            raise
        except _FAULTS as error:
            return attempt.failure(error, "none")

    def _worker_pool(self) -> "Workers":
        if self._workers is None:
            from .workers.pool import Workers

            self._workers = Workers()
        return self._workers

    async def _on_thread(self, attempt: Attempt, work: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        except asyncio.CancelledError:
            attempt.writes.abandoned = True
            raise


def _mismatch(action: Action, declared: NodeType | None) -> NodeError:
    if declared is None:
        message = f"the node {action.slug} is not installed where the engine runs; see MULLIGAN_NODES"
        return NodeError("config", "UNKNOWN_NODE", message)
    message = (
        f"the workflow was written for version {action.version} of {action.slug}, "
        f"but the engine has version {declared.version}"
    )
    return NodeError("config", "NODE_VERSION", message)


def _label(attempt: Attempt, source: str) -> str | None:
    """A label only helps to find a run, so one that cannot be made is left out."""
    try:
        _, shown = attempt.scope.evaluate(compile_string(source), Template.text)
    except LongEvaluationError:
        raise
    except Exception:
        return None
    return clipped(shown, attempt.keyring.scrubber, _LABEL_CHARACTERS) or None


def _key_found(attempt: Attempt, template: str) -> KeyFound:
    try:
        return KeyFound(template, order_key(attempt, template))
    except LongEvaluationError:
        raise
    except _FAULTS as error:
        return KeyFound(template, None, attempt.failure(error, "none").error)


def _read_ahead(attempt: Attempt) -> None:
    """Spare the event loop the read, if the node's own code mentions its input."""
    code = getattr(attempt.node_config.declared.function, "__code__", None)
    if code and "input" in code.co_names:
        _ = attempt.input


def _replaced(data: Any, path: ConfigPath, value: Any) -> Any:
    if not path:
        return value
    copy = data.copy()
    copy[path[0]] = _replaced(data[path[0]], path[1:], value)
    return copy
