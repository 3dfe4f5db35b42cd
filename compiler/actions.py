"""Makes one node of the plan: its action, its undo and confirm, and what follows its failure."""

from dataclasses import dataclass, replace
from typing import Any

from ..core.plan import Action, AutoComplete, Node, OnError, Retry
from ..core.spelling import quoted
from ..expressions.syntax import has_expression
from ..nodes.builtin.signals import choices_in
from ..nodes.catalog import Catalog, stops_run
from ..nodes.interface import Companion, NodeType
from .problems import Section, suggest
from .reconcile import with_question
from .shapes import ActionShape, NodeShape, OnErrorShape, StepShape
from .written import Written, as_json, check_config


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
    def actions(self) -> list[Written]:
        """All that the author wrote, with the questions."""
        return [each for step in (self.own, *self.phases) for each in step.with_question]

    @property
    def stops_run(self) -> bool:
        return stops_run(self.node.action)

    @property
    def routes_errors(self) -> bool:
        """Whether a failure can leave by its `error` port."""
        expects = self.own.declared is not None and self.own.declared.expected_failures
        return not self.stops_run and (self.node.on_error.directive == "route" or expects)

    @property
    def role(self) -> str | None:
        return self.own.declared.role if self.own.declared else None

    @property
    def is_directive(self) -> bool:
        return self.role == "directive"


class Drafter:
    def __init__(self, catalog: Catalog, store_incomplete: bool) -> None:
        self._catalog = catalog
        self.default_on_error = OnError("break" if store_incomplete else "rollback")

    def draft(self, shape: NodeShape, entry: dict[str, Any], section: Section) -> Draft:
        own = self._asking(self._written(shape, entry, section), shape, entry)
        declared, role = own.declared, own.declared and own.declared.role
        phases = {
            key: self._asking(self._inline(inline, entry[key], key, section), inline, entry[key])
            for key, inline in (("undo", shape.undo), ("confirm", shape.confirm))
            if inline
        }
        node = Node(
            id=shape.id,
            action=own.action,
            on_error=_on_error(shape.on_error, own) if shape.on_error else self.default_on_error,
            undo=phases["undo"].action if "undo" in phases else None,
            confirm=phases["confirm"].action if "confirm" in phases else None,
            per_second=shape.rate_limit.per_second if shape.rate_limit else None,
            on_outage=shape.on_outage,
            is_merge=role == "merge",
            is_loop=role == "loop",
            is_call=role == "call",
            signal=str(own.config.get("name")) if role == "signal" else None,
            choices=choices_in(own.config) if role == "signal" else (),
            bundle_label=_label(shape, own, declared) if declared else None,
        )
        ports = None
        if declared:
            node = self._with_transaction(replace(node, main_port=declared.main_port), own, declared)
            ports = own.asked(declared.ports_for)
        handling_known = shape.on_error is not None or entry.get("onError") is None
        draft = Draft(node, shape, own, tuple(phases.values()), ports, handling_known)
        if draft.stops_run and (node.on_error.directive != "rollback" and shape.on_error):
            hint = "use `throw` for a failure that can be handled"
            own.at("onError").warning("stop-and-error fails the run whatever `onError` says", hint)
        if shape.on_outage and not any(map(_may_be_held, draft.actions)):
            message = f"{shape.node_slug} names no far side, so it is never held whatever `onOutage` says"
            own.at("onOutage").warning(message)
        return draft

    def _written(self, shape: ActionShape, entry: dict[str, Any], section: Section) -> Written:
        declared = self._declared(shape, section)
        config = dict(shape.config or {})
        if declared and declared.role == "loop":
            config.pop("label", None)
        action = Action(
            shape.node_slug,
            as_json(config),
            idempotency_key=shape.idempotency_key,
            connection=shape.connection,
        )
        written = Written(section.report, section.place, section.subject, declared, config, action)
        if declared is None:
            return written
        is_read = isinstance(entry.get("config"), dict | None) and entry.get("connection") == shape.connection
        if is_read and section.report.listens:
            check_config(written, declared)
        if shape.idempotency_key and not declared.passes_key:
            message = f"{shape.node_slug} cannot pass an `idempotencyKey` on to the far side"
            hint = "remove it; if a second attempt is harmless, say `repeatable: true`"
            written.at("idempotencyKey").error(message, hint)
        repeatable = written.repeats_by_default if shape.repeatable is None else shape.repeatable
        action = replace(
            action,
            retry=_retry(shape, repeatable or entry.get("reconcile") is not None, written),
            timeout_seconds=float(shape.timeout_seconds or declared.timeout_seconds),
            timeout_stated=shape.timeout_seconds is not None,
            repeatable=repeatable,
            version=declared.version,
            only_reads=repeatable and bool(written.asked(declared.reads)),
        )
        return replace(written, action=action)

    def _declared(self, shape: ActionShape, section: Section) -> NodeType | None:
        slug = shape.node_slug
        if not slug:  # already reported
            return None
        declared = self._catalog.get(slug)
        if declared is None or declared.hidden:
            hint = suggest(slug, self._catalog.slugs(), "installed nodes")
            if ":" in slug and not str(hint).startswith("did you mean"):
                hint = "install its plugin, or name its module in MULLIGAN_NODES"
            section.at("nodeSlug").error(f"there is no node type {quoted(slug)}", hint)
            return None
        wanted, major = shape.node_version, str(declared.version)
        if wanted is not None and str(wanted).lstrip("v^~").partition(".")[0] != major:
            message = f"`nodeVersion` is {quoted(wanted)}, but {slug} has the major version {major}"
            section.at("nodeVersion").error(message)
        return declared

    def _asking(self, step: Written, shape: StepShape, entry: dict[str, Any]) -> Written:
        if shape.reconcile is None:
            return step
        asking = self._inline(shape.reconcile, entry["reconcile"], "reconcile", step)
        return with_question(step, asking, shape.reconcile)

    def _inline(self, shape: ActionShape, entry: dict[str, Any], key: str, node: Section) -> Written:
        written = self._written(shape, entry, replace(node.at(key), subject=f"the {key} of {node.subject}"))
        if written.declared and not written.is_plain:
            message = f"{written.subject} cannot be {shape.node_slug}: it must be one plain step"
            node.report.error((*written.place, "nodeSlug"), message)
        return written

    def _with_transaction(self, node: Node, own: Written, declared: NodeType) -> Node:
        transaction = own.asked(declared.transaction) if declared.transaction else None
        if transaction is None:
            return node
        for key in ("undo", "confirm"):
            if getattr(node, key) and getattr(transaction, key):
                message = f"with `transactional: true` it brings its own `{key}`"
                own.at(key).error(message, "remove one of the two")
        if own.question:
            message = "with `transactional: true` only its own output says what to undo or confirm"
            own.at("reconcile").error(message, "remove `reconcile`, or `transactional`")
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
            message = f"{own.subject} needs {quoted(companion.slug)}, which is not installed"
            own.report.error(own.place, message)
            return None
        repeatable = declared.repeats(companion.config)
        return Action(
            companion.slug,
            as_json(dict(companion.config)),
            retry=default_retry(repeatable),
            timeout_seconds=declared.timeout_seconds,
            repeatable=repeatable,
            version=declared.version,
            connection=own.action.connection if declared.on_connection else None,
        )


def _may_be_held(written: Written) -> bool:
    return written.declared is None or bool(written.declared.far_side or written.action.connection)


def default_retry(may_repeat: bool) -> Retry:
    return Retry() if may_repeat else Retry(max_attempts=1)


def _retry(shape: ActionShape, may_repeat: bool, written: Written) -> Retry:
    block = shape.retry
    if block is None:
        return default_retry(may_repeat)
    if not may_repeat and block.max_attempts > 1:
        passes_key = written.declared and written.declared.passes_key and shape.repeatable is None
        written.report.warning(
            (*written.place, "retry"),
            f"{written.subject} runs once: it is retried only after failures known to have no effect, "
            "so not after a timeout, a 5xx or a crash",
            ("add an `idempotencyKey`, or " if passes_key else "")
            + "say `repeatable: true` if a second attempt is harmless, or ask the far side with `reconcile`",
        )
    if block.backoff_seconds > block.max_backoff_seconds:
        message = f"every wait is cut to {block.max_backoff_seconds:g} s"
        written.at("retry").warning(message, "raise `maxBackoffSeconds`")
    return Retry(
        max_attempts=block.max_attempts,
        backoff_seconds=float(block.backoff_seconds),
        strategy=block.strategy,
        max_backoff_seconds=float(block.max_backoff_seconds),
        jitter=float(block.jitter),
        retry_on=tuple(dict.fromkeys(block.retry_on)),
        stated=True,
    )


def _on_error(block: OnErrorShape, own: Written) -> OnError:
    timer, output = block.auto_complete, as_json(block.output)
    for key, given, directive in (("output", block.output, "resume"), ("autoComplete", timer, "break")):
        if given is not None and block.directive != directive:
            message = f"`{key}` goes with the directive `{directive}`, not `{block.directive}`"
            own.at("onError", key).error(message)
    return OnError(
        "rollback" if block.directive == "fail" else block.directive,
        output,
        AutoComplete(timer.attempts, float(timer.interval_seconds), timer.strategy) if timer else None,
        evaluated=has_expression(output),
    )


def _label(shape: NodeShape, own: Written, declared: NodeType) -> str | None:
    if declared.role != "loop":
        if shape.label is not None:
            hint = "for a note to readers, use `description`"
            own.at("label").error("only a loop or the workflow has a `label`", hint)
        return None
    label = (shape.config or {}).get("label")
    if label is not None and (shape.label is not None or not isinstance(label, str)):
        own.at("config", "label").error("`label` must be one text, on the node or in its config")
        return None
    return shape.label or label
