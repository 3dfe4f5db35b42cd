"""Bugs to plant in the product, to show that the judges can find one. Each is a patch and what it breaks."""

from dataclasses import replace
from functools import partial
from itertools import count
from unittest.mock import patch

from mulligan.consumers.engine.descendants import Descendants
from mulligan.consumers.engine.detached import DetachedAttempts
from mulligan.consumers.engine.owner import Owner
from mulligan.consumers.engine.relatives import RelativesLoader
from mulligan.consumers.projector import projector
from mulligan.core import decision, machine, values
from mulligan.core import events as e
from mulligan.core.far_sides.sharing import Book
from mulligan.core.run import failures, progress, relatives
from mulligan.core.run.fold import attempts, registry
from mulligan.core.workflow import alerts, scheduler
from tests.histories.states import status_of
from tests.simulation.broker import Broker


def acting_before_the_commit():
    act = Owner._act

    def hastily(owner, stream, effect, pending):
        act(owner, stream, effect, pending)
        if isinstance(effect, decision.Execute):
            owner.background.soon(partial(owner.dispatcher.launcher.execute, [pending.attempts.pop()]))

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
    return patch.object(RelativesLoader, "of", lambda loader, run: decision.NO_RELATIVES)


def parents_that_do_not_look_at_their_children():
    return patch.object(relatives, "_repeat_of_all", lambda name, other, overruled: None)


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
        step.attempts.completions += status_of(step) == "waiting"
        attend(decider, step)

    return patch.object(progress, "_attend", secretly)


def confirming_work_that_was_undone():
    settled = attempts.settled

    def keeping_the_entry(run, step):
        settled(run, step)
        if step.phase == "undo" and step.entry.node.confirm:
            step.entry.plan = replace(step.entry.plan, nodes={step.node.id: replace(step.node, undo=None)})
            step.entry.taken_by = run.ledger.entries[step.entry] = None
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
    miss = scheduler._miss_firings

    def silently(decider, schedule, span, reason):
        if reason != "overlap":
            miss(decider, schedule, span, reason)

    return patch.object(scheduler, "_miss_firings", silently)


def losing_timers_in_a_recovery():
    attend = progress._attend

    def unless_recovering(decider, step):
        if status_of(step) != "waiting" or decider.decision.events:
            attend(decider, step)

    return patch.object(progress, "_attend", unless_recovering)


def forgetting_what_was_sent_when_a_commit_fails():
    return patch.object(DetachedAttempts, "keep", lambda detached, attempts: None)


def starting_steps_until_the_cancel_arrives():
    return patch.object(Descendants, "cancelled_above", lambda descendants, run: None)


def alerts_that_raise_alerts():
    firing = alerts._firing
    return patch.object(alerts, "_firing", lambda *cause: replace(firing(*cause), alerting=False))


def a_new_id_each_time_an_alert_is_raised():
    firing_id, times = alerts.firing_id, count()
    return patch.object(alerts, "firing_id", lambda *name: firing_id(*name[:2], next(times)))


def booking_a_turn_without_taking_it():
    return patch.object(Book, "apply", lambda book, entry, now: (str(now), [now] * book.turns))


BUGS = {
    obeying_a_repeated_command: 1,
    no_fencing: 2,
    joining_values_without_their_notes: 2,
    acting_before_the_commit: 3,
    retrying_a_lost_once_only_step: 4,
    runs_that_do_not_know_their_retries: 4,
    parents_that_do_not_look_at_their_children: 4,
    deciding_changes_state_without_an_event: 5,
    a_projection_that_skips_an_event: 6,
    confirming_work_that_was_undone: 7,
    a_bundle_counted_twice: 8,
    dropping_an_overlapping_firing: 9,
    losing_timers_in_a_recovery: 10,
    forgetting_what_was_sent_when_a_commit_fails: 11,
    starting_steps_until_the_cancel_arrives: 12,
    alerts_that_raise_alerts: 13,
    a_new_id_each_time_an_alert_is_raised: 13,
    booking_a_turn_without_taking_it: 14,
}
