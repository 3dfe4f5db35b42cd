"""What a resume needs worked out beforehand: its revision, and the idempotency keys that it would send."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from ..core.commands import Resume
from ..core.decision import Decision, Moment, Wake
from ..core.errors import RefusedError
from ..core.events import EditDeferred, StepReopened
from ..core.plan import Plan
from ..core.run import guards, relatives
from ..core.run.decide import decide_run
from ..core.run.state import Step
from ..core.run.tasks import task_for
from ..core.values import Inline, Value
from ..log.clock import wall_clock
from ..log.interface import Payloads
from ..projections.incomplete import Incomplete as RecordRow
from ..projections.runs import Run as RunRow
from . import children, definitions, inputs
from .definitions import Definition
from .rehearsal import Rehearsal
from .session import Session
from .shapes import Edit
from .store import Store

if TYPE_CHECKING:
    from ..nodes.compiler import Compiled

_Resume = TypeVar("_Resume", bound=Resume)


@dataclass(frozen=True, slots=True)
class Correction:
    """What an operator changes with a resume, of one run or of many."""

    definition: "Compiled | None"
    same_revision: bool
    edits: dict[str, Inline]

    @classmethod
    async def of(
        cls, session: Session, definition: "Definition | None", same_revision: bool, edit: Edit | None
    ) -> "Correction":
        if definition is not None and same_revision:
            raise RefusedError("A resume takes a corrected definition or keeps its revision, not both.")
        if unknown := (edit or {}).keys() - Edit.__annotations__.keys():
            raise RefusedError(f"An edit has an input, an item or an output, not {min(unknown)!r}.")
        edits = {name: inputs.taken(data, f"the {name}") for name, data in (edit or {}).items()}
        corrected = None if definition is None else await definitions.compiled(session, definition)
        return cls(corrected, same_revision, edits)

    async def plan_for(self, store: Store, run: RunRow) -> Plan:
        if self.definition is not None:
            plan = self.definition.plan
            if plan.workflow != run.workflow:
                raise RefusedError(
                    f"The file defines the workflow {plan.workflow}, and run {run.id} is of {run.workflow}.",
                    "misfit",
                )
            return plan
        revision = run.revision
        if run.deployed and run.finished and not self.same_revision:
            deployed = await store.projections.workflows.get(run.workflow)
            revision = deployed.revision if deployed else revision
        return (await store.revision(revision)).plan

    @property
    def has_masks(self) -> bool:
        """If so, it means something else for each step."""
        from .masks import has_masks

        return any(map(has_masks, self.edits.values()))

    async def applied(
        self, session: Session, order: _Resume, run: RunRow, plan: Plan, record: RecordRow | None = None
    ) -> _Resume:
        """The order with the plan, the edits and the keys. Its edits are still whole: see `sendable`."""
        store, edits = await session.open(), self.edits
        order = replace(
            order,
            revision=plan.revision,
            input=edits.get("input"),
            item=edits.get("item"),
            output=edits.get("output"),
        )
        if self.has_masks:
            from .masks import keep_masks

            shown = (record.input, record.item) if record else await _replaced(store, order, plan)
            before = dict(zip(("input", "item"), shown, strict=True))
            masked: dict[str, Any] = {
                name: await keep_masks(edit, before.get(name), *shown, payloads=store.payloads)
                for name, edit in edits.items()
            }
            order = replace(order, **masked)
        if order.item is not None and order.output is None:
            from .new_item import recomputed

            order = replace(order, recomputed=await recomputed(session, order, plan))
        if not order.force and children.calls_workflows(plan):
            await _refuse_second_children(store, order, plan)
        # An earlier pass may have changed the revision without reopening every step.
        changed = "input" in edits or "item" in edits or plan.revision != run.revision or run.passes > 1
        if order.force or not changed or not _has_keys(plan):
            return order
        return replace(order, keys=await _keys(await Rehearsal.before(store, order), order, plan, session))


async def _replaced(store: Store, order: Resume, plan: Plan) -> tuple[Value | None, Value | None]:
    """The input and the item of the step that the order's edit is for."""
    rehearsal = await Rehearsal.before(store, order)
    values = {step.id: (step.input, step.frame.item) for step in rehearsal.run.steps.values()}
    decision, refusal = rehearsal.decide(replace(order, force=True), plan)
    if refusal:
        raise refusal
    edited = (event.body for event in decision.events if isinstance(event.body, StepReopened | EditDeferred))
    return values[next(edited).step]


async def _refuse_second_children(store: Store, order: Resume, plan: Plan) -> None:
    refusals = await children.spent_since(store, order.run)
    elsewhere = await children.spent_for_relatives(store, order.run, plan)
    if not refusals and not elsewhere:
        return
    rehearsal = await Rehearsal.of(store, order.run, keeps_bundles=True)
    run = rehearsal.run
    callers = [step for step in run.steps.values() if step.id in refusals and step.child and not step.undone]
    if rehearsal.decide(replace(order, force=True), plan)[1]:
        return  # the engine says why
    while run.reopening:
        decide_run(run, Wake(), Moment(wall_clock(), 0.0, {}), Decision())
    for step in callers:
        if step.status == "dropped" or step.child is None:
            raise refusals[step.id]
    for node in sorted(elsewhere.keys() & relatives.work_ahead(run, run.plan, ())):
        raise elsewhere[node]


async def sendable(order: _Resume, payloads: Payloads) -> _Resume:
    """The order with its large edits in the payload store."""

    async def stored(edit: Value | None) -> Value | None:
        return edit and await inputs.stored(edit, order.run, payloads)

    return replace(
        order,
        input=await stored(order.input),
        item=await stored(order.item),
        output=await stored(order.output),
    )


def _has_keys(plan: Plan) -> bool:
    actions = (action for node in plan.nodes.values() for action in (node.action, node.undo, node.confirm))
    return any(action and action.idempotency_key for action in actions)


async def _keys(rehearsal: Rehearsal, order: Resume, plan: Plan, session: Session) -> dict[str, str]:
    """The key of each step at stake, evaluated on the run as the order would leave it."""
    run = rehearsal.run
    at_stake = guards.keys_at_stake(run)
    if not at_stake or rehearsal.decide(replace(order, force=True), plan)[1]:
        return {}
    from ..nodes.catalog import Catalog
    from ..nodes.runner import Runner
    from ..nodes.secrets import Secrets

    edited = order.input is not None or order.item is not None
    secrets = Secrets(session.settings.secrets_folder)  # a key may be a digest of masked data
    runner, keys = Runner(Catalog(), (await session.open()).payloads, secrets), {}
    try:
        for step in at_stake:
            if step.action.idempotency_key is None or (edited and _awaits_new_data(step)):
                continue
            # A key depends on no config, so a node that needs no secret and no plugin stands in.
            action = replace(step.action, slug="set", config='{"value":null}', version=1)
            task = replace(task_for(run, step), action=action, label=None)
            if (key := (runner.prepare_now(task) or await runner.prepare(task)).key) is not None:
                keys[str(step.id)] = key
    finally:
        await runner.close()
    return keys


def _awaits_new_data(step: Step) -> bool:
    """Whether its key is made from the output of steps that run again, which nobody can know yet."""
    from ..nodes.expressions import compile_string

    names = compile_string(step.action.idempotency_key or "").names
    return step.status == "dropped" and not names.isdisjoint(("input", "nodes"))
