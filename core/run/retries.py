"""A retry: an order to a run that has ended, which notes it and has a new run start from its payload."""

from typing import Any

from .. import events as e
from ..commands import Fire, RetryRun, StartRun
from ..decision import Tell
from ..errors import RefusedError
from ..values import unnoted
from . import orders, relatives
from .decider import Decider


def retry(decider: Decider, order: RetryRun) -> None:
    run, start = decider.run, decider.run.start
    orders.require_at_rest(run, order, "retried")
    plan = decider.moment.plans[order.revision] if order.revision else run.plan
    if start.deployed:  # it gets the deployed revision, even one that its sender has not heard of
        plan = decider.moment.deployed or plan
    family = {run.id: run, **decider.moment.relatives}
    if not order.force and (
        reason := relatives.repeat(plan, run.plan.nodes | plan.nodes, family, decider.moment.overruled)
    ):
        raise RefusedError(
            f"{reason}; unlike a resume, a retry does everything again, so it takes --force",
            "needs-force",
        )
    decider.record(e.RunRetried(order.retry, order.force, order.actor, order.reason))
    of_alert = start.alerting and start.trigger is not None
    same: dict[str, Any] = {
        "id": order.retry,
        "workflow": run.workflow,
        "run": order.retry,
        "payload": start.payload if start.masks_noted else unnoted(start.payload, of_alert),
        "vars": start.vars,
        "retry_of": run.id,
        "undone_keys": relatives.in_order(relatives.undone_keys(family)),
        "nodes_in_doubt": relatives.nodes_in_doubt(family),
        "provenance": run.provenance,
        "actor": order.actor,
        "reason": order.reason,
    }
    if start.deployed:
        fire = Fire(
            **same, trigger=start.trigger, scheduled_at=start.scheduled_at, late=True, alerting=start.alerting
        )
        decider.decision.effects.append(Tell(fire))
    else:
        decider.decision.effects.append(Tell(StartRun(**same, revision=run.plan.revision)))
