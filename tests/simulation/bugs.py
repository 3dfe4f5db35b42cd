"""Bugs to plant in the product, to show that the judges can find one. Each is a patch and what it breaks."""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

from mulligan.consumers import projector
from mulligan.consumers.engine.descendants import Descendants
from mulligan.consumers.engine.families import Families
from mulligan.consumers.engine.owner import Owner
from mulligan.consumers.engine.survivors import Survivors
from mulligan.core import decision, machine, triggers, values
from mulligan.core import events as e
from mulligan.core.run import failures, progress
from mulligan.core.run.fold import attempts, registry
from tests.simulation.broker import Broker


def acting_before_the_commit():
    act = Owner._act

    def hastily(owner, held, effect, pending):
        act(owner, held, effect, pending)
        if isinstance(effect, decision.Execute):
            owner.chores.soon(partial(owner.dispatcher.launcher.execute, [pending.attempts.pop()]))

    return patch.object(Owner, "_act", hastily)


def no_fencing():
    write = Broker.write

    def for_anyone(broker, lease, records, position):
        lease.epoch = broker.topics[lease.partition].epoch
        return write(broker, lease, records, position)

    return patch.object(Broker, "write", for_anyone)


def joining_values_without_their_notes():
    return patch.object(values, "_with_notes", lambda text, parts: values.Inline(text))


def obeying_a_repeated_command():
    return patch.object(machine, "traces", lambda command: ())


def retrying_a_lost_once_only_step():
    reason = failures.reason_not_to_retry

    def optimistically(action, tries, losses, fail):
        lost = fail.error.kind == "lost"
        return reason(replace(action, repeatable=True) if lost else action, tries, losses, fail)

    return patch.object(failures, "reason_not_to_retry", optimistically)


def runs_that_do_not_know_their_retries():
    return patch.object(Families, "of", lambda families, run: {})


def a_projection_that_skips_an_event():
    project = projector.project

    def forgetfully(changes, logged):
        if isinstance(logged.event.body, e.StepParked):
            changes = replace_rows(changes)
        project(changes, logged)

    def replace_rows(changes):
        """The event itself is stored, so only the comparison with the fold can notice."""
        scratch = type(changes)()
        scratch.failures = changes.failures
        return scratch

    return patch.object(projector, "project", forgetfully)


def deciding_changes_state_without_an_event():
    attend = progress._attend

    def secretly(decider, step):
        step.completions += step.status == "waiting"
        attend(decider, step)

    return patch.object(progress, "_attend", secretly)


def confirming_work_that_was_undone():
    settled = attempts.settled

    def keeping_the_entry(run, step, done):
        settled(run, step, done)
        if step.phase == "undo" and step.entry.node.confirm:
            step.entry.plan = replace(step.entry.plan, nodes={step.node.id: replace(step.node, undo=None)})
            step.entry.taken, run.ledger[step.entry] = False, None
            step.frame.pins += 1
            step.entry.step.entry = None  # or reopening the step would release it

    return patch.object(attempts, "settled", keeping_the_entry)


def a_bundle_counted_twice():
    finished = registry.ON_STEP[e.BundleFinished]

    def twice_if_failed(run, step, body, event):
        step.loop.tally["failed"] += body.status == "failed"
        finished(run, step, body, event)

    return patch.dict(registry.ON_STEP, {e.BundleFinished: twice_if_failed})


def dropping_an_overlapping_firing():
    miss = triggers._miss_firings

    def silently(decider, schedule, span, reason):
        if reason != "overlap":
            miss(decider, schedule, span, reason)

    return patch.object(triggers, "_miss_firings", silently)


def losing_timers_in_a_recovery():
    attend = progress._attend

    def unless_recovering(decider, step):
        if step.status != "waiting" or decider.decision.events:
            attend(decider, step)

    return patch.object(progress, "_attend", unless_recovering)


def forgetting_what_was_sent_when_a_commit_fails():
    return patch.object(Survivors, "keep", lambda survivors, attempts: None)


def starting_steps_until_the_cancel_arrives():
    return patch.object(Descendants, "holder", lambda descendants, run: None)


BUGS = {
    obeying_a_repeated_command: 1,
    no_fencing: 2,
    joining_values_without_their_notes: 2,
    acting_before_the_commit: 3,
    retrying_a_lost_once_only_step: 4,
    runs_that_do_not_know_their_retries: 4,
    deciding_changes_state_without_an_event: 5,
    a_projection_that_skips_an_event: 6,
    confirming_work_that_was_undone: 7,
    a_bundle_counted_twice: 8,
    dropping_an_overlapping_firing: 9,
    losing_timers_in_a_recovery: 10,
    forgetting_what_was_sent_when_a_commit_fails: 11,
    starting_steps_until_the_cancel_arrives: 12,
}
