"""Deploying and undeploying, and switching a workflow on and off. Schedules settle what they owe first."""

from dataclasses import replace

from .. import commands as c
from .. import events as e
from ..decision import Moment
from ..errors import RefusedError
from ..plan import Plan
from ..seen import require_unchanged
from . import topics
from .decider import Decider
from .line import admit_next, holds
from .remembering import take_from_run
from .schedule import schedules_of
from .scheduler import clear_backlog, tick
from .state import require_deployed, ticks_alike
from .texts import text_digest


def deploy(decider: Decider, order: c.Deploy) -> None:
    workflow, plan = decider.workflow, decider.moment.plans[order.revision]
    if plan.workflow != workflow.name:
        message = f"revision {plan.revision} is of workflow '{plan.workflow}', not '{workflow.name}'"
        raise RefusedError(message)
    before = workflow.deployed
    same_revision = before is not None and before.revision == plan.revision
    if same_revision and workflow.text_digest == (order.source and text_digest(order.source)):
        return
    # It leaves a workflow active or inactive as it is, so only another deployment can get in its way.
    news = f"workflow '{workflow.name}' has been deployed or undeployed"
    require_unchanged(order, workflow.deployed_seq, news)
    deployed = e.WorkflowDeployed(before is None or workflow.active, order.actor, order.reason, order.source)
    if same_revision:
        decider.record(deployed)
        return
    _settle_schedules(decider, plan)
    decider.record(deployed, plan)
    admit_next(decider)
    topics.begin(decider, order, before)
    tick(decider)


def undeploy(decider: Decider, order: c.Undeploy) -> None:
    """It is inactive too, so a firing that was already on its way is kept as a missed run."""
    if decider.workflow.undeployed:
        return
    require_deployed(decider.workflow)
    decider.require_as_seen(order)
    _settle_schedules(decider, None)
    decider.record(e.WorkflowUndeployed(order.actor, order.reason))


def _settle_schedules(decider: Decider, following: Plan | None) -> None:
    tick(decider)
    for schedule in schedules_of(decider.workflow.deployed):
        if not ticks_alike(schedule, following):
            # With no engine serving, what was due under the old times is missed now or never.
            clear_backlog(decider, replace(schedule, catch_up="none"), decider.moment.now)


def set_active(decider: Decider, order: c.SetActive) -> None:
    workflow, plan = decider.workflow, require_deployed(decider.workflow)
    if workflow.active == order.active:
        return
    decider.require_as_seen(order)
    tick(decider)
    if order.active:
        for schedule in schedules_of(plan):
            clear_backlog(decider, schedule, decider.moment.now)
        decider.record(e.WorkflowActivated(order.actor, order.reason))
    else:
        decider.record(e.WorkflowDeactivated(None, order.actor or "operator", order.reason))


def count_run(decider: Decider, report: c.ReportRun) -> None:
    """A run has ended. It gives up its turn, and too many errors in a row deactivate the workflow."""
    workflow = decider.workflow
    errors, last = workflow.consecutive_errors, workflow.last_succeeded_at
    errors = {"success": 0, "error": errors + 1, "neutral": errors}[report.verdict]
    if workflow.undeployed:
        errors = 0  # they would count against its next deployment
    if report.clean_start is not None:
        last = max(last or 0, report.clean_start)
    if report.values:
        take_from_run(decider, report)
    in_line = workflow.seats.get(report.run) is not None
    if in_line or (errors, last) != (workflow.consecutive_errors, workflow.last_succeeded_at):
        decider.record(e.RunCounted(report.run, holds(decider, report), errors, last, in_line))
    limit = workflow.plan.max_consecutive_errors if workflow.plan else 0
    if report.verdict == "error" and workflow.active and 0 < limit <= errors:
        reason = f"{errors} triggered runs in a row have failed"
        decider.record(e.WorkflowDeactivated(report.run, None, reason))
    if in_line:
        admit_next(decider)


def check_secret(secret: str, moment: Moment) -> None:
    if moment.webhook_secrets is None:
        raise RefusedError(f"this engine takes no webhooks, so it cannot say if {secret} is set", "not-known")
    if secret not in moment.webhook_secrets:
        raise RefusedError(f"the secret {secret} is not set where webhooks are taken", "missing-secret")
