"""What an operator changes with a resume: the revision, and a step's input, item or output."""

from ... import events as e
from ...commands import Resume
from ...errors import RefusedError
from ...plan import Plan
from .. import steps
from ..decider import Decider
from ..state import Step
from . import guards, items, reopening


def changes_data(order: Resume) -> bool:
    return order.input is not None or order.item is not None


def edits(order: Resume) -> bool:
    return changes_data(order) or order.output is not None


def check(order: Resume) -> None:
    if order.output is not None and changes_data(order):
        raise RefusedError("a supplied output skips the step, so it cannot go with an edited input or item")


def plan_for(decider: Decider, order: Resume) -> Plan:
    """The one that the order names. Otherwise a deployed run that has ended moves to the deployed one."""
    run = decider.run
    revision = order.revision or (order.deployed if run.start.deployed and run.finished else None)
    if revision is None or revision == run.plan.revision:
        return run.plan
    plan = decider.moment.plans[revision]
    if reason := guards.misfit(run, plan):
        raise RefusedError(f"revision {plan.revision[:12]} does not fit run {run.id}: {reason}", "misfit")
    if not run.finished:
        message = f"run {run.id} is {run.status}, and cannot change its revision until it ends"
        raise RefusedError(message, "running")
    return plan


def reopen_as_ordered(decider: Decider, step: Step, order: Resume, restart: bool = False) -> None:
    recomputed = [] if order.item is None else items.recompute(decider, step.frame, order)
    new_input = step.input if order.input is None and step.cause in recomputed else order.input
    skipped = order.output is not None
    reopening.reopen(
        decider, step, restart=restart, new_input=new_input, new_item=order.item, skipped=skipped
    )
    _supply_output(decider, step, order)


def apply_deferred(decider: Decider, step: Step) -> bool:
    """Give a new step the edit that has been waiting for it, if there is one."""
    deferred = (step.frame.deferred or {}).get(step.node.id)
    if deferred is None or step.phase != "main" or step.attempts.count:
        return False
    reopening.reopen(decider, step, new_input=deferred.edit.input)
    _supply_output(decider, step, deferred.edit)
    return True


def _supply_output(decider: Decider, step: Step, edit: Resume | e.EditDeferred) -> None:
    if edit.output is not None:
        port = step.node.main_port
        decider.record(e.OutputSupplied(*step.where, port, edit.output, edit.actor, edit.reason))
        steps.resolve(decider, step)
