"""Makes one node of the plan: its action, its undo and confirm, and what follows its failure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from ...core import exact_json
from ...core.plan import Action, AutoComplete, Node, OnError, Retry
from ..catalog import ALIASES, Catalog
from ..expressions import has_expression
from ..interface import Companion, NodeType, Transaction
from .problems import Place, Report, quoted, suggest
from .shapes import ActionShape, NodeShape
from .validation import report_faults

# These wait on a timer or a child run, which a phase cannot do.
_NEVER_INLINE = ("wait", "poll", "run-workflow")


@dataclass(frozen=True, slots=True)
class Written:
    """An action as its author wrote it. `declared` is None if there is no such type of node."""

    place: Place
    subject: str
    declared: NodeType | None
    config: dict[str, Any]
    action: Action


@dataclass(frozen=True, slots=True)
class Draft:
    """A node before it has its place in the graph."""

    node: Node
    shape: NodeShape
    own: Written
    phases: tuple[Written, ...]  # the undo and confirm that the author wrote
    ports: tuple[str, ...] | None  # None if they cannot be known
    handling_known: bool  # false if `onError` was at fault, so that nothing follows from its default

    @property
    def stops_run(self) -> bool:
        slug = self.node.action.slug
        return ALIASES.get(slug, slug) == "stop-and-error"

    @property
    def is_directive(self) -> bool:
        return self.own.declared is not None and self.own.declared.role == "directive"


def as_json(data: Any) -> str:
    """The text goes into the revision's hash, so a float keeps the spelling that `repr` gives it."""
    return exact_json.dumps(data, spell=repr, separators=(",", ":"), ensure_ascii=False)


class Drafter:
    def __init__(self, catalog: Catalog, report: Report, store_incomplete: bool) -> None:
        self._catalog = catalog
        self._report = report
        self._default_on_error = OnError("break" if store_incomplete else "rollback")

    def draft(self, shape: NodeShape, entry: dict[str, Any], place: Place) -> Draft:
        own = self._written(shape, entry, place, f"node '{shape.id}'")
        declared, role = own.declared, own.declared and own.declared.role
        phases = {
            key: self._phase(inline, entry[key], (*place, key), f"the {key} of node '{shape.id}'")
            for key, inline in (("undo", shape.undo), ("confirm", shape.confirm))
            if inline
        }
        node = Node(
            id=shape.id,
            action=own.action,
            on_error=self._on_error(shape, own),
            undo=phases["undo"].action if "undo" in phases else None,
            confirm=phases["confirm"].action if "confirm" in phases else None,
            per_second=shape.rate_limit.per_second if shape.rate_limit else None,
            is_merge=role == "merge",
            is_loop=role == "loop",
            bundle_label=self._label(shape, own),
        )
        ports = None
        if declared:
            node = self._with_transaction(replace(node, main_port=declared.main_port), own, declared)
            ports = self._asked(own, lambda: declared.ports_for(own.config), None)
        handling_known = shape.on_error is not None or entry.get("onError") is None
        draft = Draft(node, shape, own, tuple(phases.values()), ports, handling_known)
        if draft.stops_run and (node.on_error.directive != "rollback" and shape.on_error):
            message = f"{own.subject}: stop-and-error fails the run whatever `onError` says"
            self._report.warning(
                (*place, "onError"), message, "use `throw` for a failure that can be handled"
            )
        return draft

    def _asked(self, written: Written, question: Any, otherwise: Any) -> Any:
        """A node type's answer about a config. Its code may not be ready for a config that is at fault."""
        try:
            return question()
        except Exception as error:
            if not self._report.errors:
                message = (
                    f"{written.subject}: the node cannot read this config: {type(error).__name__}: {error}"
                )
                self._report.error((*written.place, "config"), message)
            return otherwise

    def _written(self, shape: ActionShape, entry: dict[str, Any], place: Place, subject: str) -> Written:
        declared = self._declared(shape, place, subject)
        config = dict(shape.config or {})
        if declared and declared.role == "loop":
            config.pop("label", None)
        action = Action(shape.node_slug, as_json(config), idempotency_key=shape.idempotency_key)
        written = Written(place, subject, declared, config, action)
        if declared is None:
            return written
        if isinstance(entry.get("config"), dict | None):
            self._check_config(written, declared)
        if shape.idempotency_key and not declared.passes_key:
            message = f"{subject}: {shape.node_slug} cannot pass an `idempotencyKey` on to the far side"
            hint = "remove it; if a second attempt is harmless, say `repeatable: true`"
            self._report.error((*place, "idempotencyKey"), message, hint)
        repeatable = shape.repeatable
        if repeatable is None:
            repeatable = bool(
                shape.idempotency_key or self._asked(written, lambda: declared.repeats(config), False)
            )
        action = replace(
            action,
            retry=self._retry(shape, repeatable, written),
            timeout_seconds=float(shape.timeout_seconds or declared.timeout_seconds),
            timeout_stated=shape.timeout_seconds is not None,
            repeatable=repeatable,
            version=declared.version,
        )
        return replace(written, action=action)

    def _declared(self, shape: ActionShape, place: Place, subject: str) -> NodeType | None:
        slug = shape.node_slug
        if not slug:  # already reported
            return None
        declared = self._catalog.get(slug)
        if declared is None or declared.hidden:
            hint = suggest(slug, self._catalog.slugs(), "installed nodes")
            if ":" in slug and not str(hint).startswith("did you mean"):
                hint = "install its plugin, or name its module in MULLIGAN_NODES"
            self._report.error((*place, "nodeSlug"), f"{subject}: there is no node type {quoted(slug)}", hint)
            return None
        wanted = shape.node_version
        if wanted is not None and str(wanted).lstrip("v^~").partition(".")[0] != str(declared.version):
            message = f"{subject}: `nodeVersion` is {quoted(wanted)}, but {slug} has the major version "
            self._report.error((*place, "nodeVersion"), message + str(declared.version))
        return declared

    def _check_config(self, written: Written, declared: NodeType) -> None:
        place, config = (*written.place, "config"), written.config
        subject = f"the config of {written.subject}"
        try:
            declared.validate(config)
        except ValidationError as error:
            report_faults(error, declared.config, config, place, subject, self._report, evaluated=True)
        except Exception as error:  # a validator of the node's own, which need not expect an expression
            if not has_expression(written.action.config):
                self._report.error(place, f"{subject}: {type(error).__name__}: {error}")
        if check := declared.check:
            for finding in self._asked(written, lambda: list(check(config)), ()):
                note = self._report.warning if finding.warning else self._report.error
                note((*place, *finding.path), f"{written.subject}: {finding.message}")

    def _retry(self, shape: ActionShape, repeatable: bool, written: Written) -> Retry:
        block, place = shape.retry, (*written.place, "retry")
        if block is None:
            return Retry() if repeatable else Retry(max_attempts=1)
        if not repeatable and block.max_attempts > 1:
            passes_key = written.declared and written.declared.passes_key and shape.repeatable is None
            self._report.warning(
                place,
                f"{written.subject} runs once: it is retried only after failures known to have no effect, "
                "so not after a timeout, a 5xx or a crash",
                ("add an `idempotencyKey`, or " if passes_key else "")
                + "say `repeatable: true` if a second attempt is harmless",
            )
        if block.backoff_seconds > block.max_backoff_seconds:
            message = f"{written.subject}: every wait is cut to {block.max_backoff_seconds:g} s"
            self._report.warning(place, message, "raise `maxBackoffSeconds`")
        return Retry(
            max_attempts=block.max_attempts,
            backoff_seconds=float(block.backoff_seconds),
            strategy=block.strategy,
            max_backoff_seconds=float(block.max_backoff_seconds),
            jitter=float(block.jitter),
            retry_on=tuple(dict.fromkeys(block.retry_on)),
            stated=True,
        )

    def _phase(self, shape: ActionShape, entry: dict[str, Any], place: Place, subject: str) -> Written:
        written = self._written(shape, entry, place, subject)
        if written.declared and (written.declared.role or shape.node_slug in _NEVER_INLINE):
            message = f"{subject} cannot be {shape.node_slug}: it must be one plain step"
            self._report.error((*place, "nodeSlug"), message)
        return written

    def _with_transaction(self, node: Node, own: Written, declared: NodeType) -> Node:
        ask = declared.transaction
        transaction: Transaction | None = self._asked(own, lambda: ask(own.config), None) if ask else None
        if transaction is None:
            return node
        for key in ("undo", "confirm"):
            if getattr(node, key) and getattr(transaction, key):
                message = f"{own.subject}: with `transactional: true` it brings its own `{key}`"
                self._report.error((*own.place, key), message, "remove one of the two")
        return replace(
            node,
            undo=self._companion(transaction.undo, own) or node.undo,
            confirm=self._companion(transaction.confirm, own) or node.confirm,
            staged=transaction.staged,
        )

    def _companion(self, companion: Companion | None, own: Written) -> Action | None:
        if companion is None:
            return None
        declared = self._catalog.get(companion.slug)
        if declared is None:
            self._report.error(
                own.place, f"{own.subject} needs {quoted(companion.slug)}, which is not installed"
            )
            return None
        repeatable = declared.repeats(companion.config)
        return Action(
            companion.slug,
            as_json(dict(companion.config)),
            retry=Retry() if repeatable else Retry(max_attempts=1),
            timeout_seconds=declared.timeout_seconds,
            repeatable=repeatable,
            version=declared.version,
        )

    def _on_error(self, shape: NodeShape, own: Written) -> OnError:
        block = shape.on_error
        if block is None:
            return self._default_on_error
        for field, key, directive in (
            ("output", "output", "resume"),
            ("auto_complete", "autoComplete", "break"),
        ):
            if getattr(block, field) is not None and block.directive != directive:
                message = (
                    f"{own.subject}: `{key}` goes with the directive `{directive}`, not `{block.directive}`"
                )
                self._report.error((*own.place, "onError", key), message)
        timer = block.auto_complete
        return OnError(
            "rollback" if block.directive == "fail" else block.directive,
            as_json(block.output),
            AutoComplete(timer.attempts, float(timer.interval_seconds), timer.strategy) if timer else None,
        )

    def _label(self, shape: NodeShape, own: Written) -> str | None:
        if own.declared is None:
            return None
        if own.declared.role != "loop":
            if shape.label is not None:
                message = f"{own.subject}: only a loop or the workflow has a `label`"
                self._report.error((*own.place, "label"), message, "for a note to readers, use `description`")
            return None
        label = (shape.config or {}).get("label")
        if label is not None and (shape.label is not None or not isinstance(label, str)):
            message = f"{own.subject}: `label` must be one text, on the node or in its config"
            self._report.error((*own.place, "config", "label"), message)
            return None
        return shape.label or label


def strings(data: Any, path: Place = ()) -> Iterator[tuple[Place, str, bool]]:
    """Each text in the data with its path, and whether it is a key."""
    if isinstance(data, str):
        yield path, data, False
    elif isinstance(data, dict):
        for key, value in data.items():
            yield (*path, key), key, True
            yield from strings(value, (*path, key))
    elif isinstance(data, list):
        for position, value in enumerate(data):
            yield from strings(value, (*path, position))
