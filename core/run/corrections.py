"""What an operator changes with a resume: the revision, and a step's input, item or output."""

from .. import events as e
from ..commands import Resume
from ..errors import RefusedError
from ..plan import Plan
from . import guards, reopening, steps
from .decider import Decider
from .state import IN_FLIGHT, Frame, Run, Step


def changes_data(order: Resume) -> bool:
    return order.input is not None or order.item is not None


def check(order: Resume) -> None:
    if order.output is not None and changes_data(order):
        raise RefusedError("a supplied output skips the step, so it cannot go with an edited input or item")


def plan_for(decider: Decider, order: Resume) -> Plan:
    run = decider.run
    if order.revision is None or order.revision == run.plan.revision:
        return run.plan
    plan = decider.moment.plans[order.revision]
    if not run.finished:
        raise RefusedError(
            f"run {run.id} is {run.status}, and cannot change its revision until it ends", "running"
        )
    if reason := guards.misfit(run, plan):
        raise RefusedError(f"revision {plan.revision[:12]} does not fit run {run.id}: {reason}", "misfit")
    return plan


def reopen_as_ordered(decider: Decider, step: Step, order: Resume, restart: bool = False) -> None:
    new_input = order.input
    if order.item is not None and step.cause in _recompute(decider, step, order) and new_input is None:
        new_input = step.input
    reopening.reopen(decider, step, restart=restart, new_input=new_input, new_item=order.item)
    if order.output is not None:
        decider.record(
            e.OutputSupplied(*step.where, step.node.main_port, order.output, order.actor, order.reason)
        )
        if step.recorded:
            steps.resolve(decider, step)


def in_graph_order(run: Run, frame: Frame) -> list[Step]:
    """Each step after those that led to it. By their ids a merge comes after its first arrival alone."""
    places = {name: place for place, name in enumerate(run.plan.nodes)}
    return sorted(frame.steps.values(), key=lambda step: (places[step.node.id], step.id))


def _recompute(decider: Decider, corrected: Step, order: Resume) -> list[Step]:
    """Give the finished steps of the bundle the outputs that they have with the new item."""
    assert order.item is not None
    done = []
    for step in in_graph_order(decider.run, corrected.frame):
        output = order.recomputed.get(str(step.id))
        if output is not None and step.status == "succeeded" and output != step.output:
            own_input = order.item if step.takes_item else decider.fitted(step.input)
            at_rest = (each for each in step.children if each.status not in IN_FLIGHT)
            feeds = tuple(each.id for each in at_rest if each.recorded and each.arrivals is None)
            decider.record(e.OutputRecomputed(*step.where, own_input, output, feeds))
            done.append(step)
    return done
