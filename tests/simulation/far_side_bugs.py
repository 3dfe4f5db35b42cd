"""Bugs to plant in the rules of outages, connections and questions."""

from dataclasses import replace
from unittest.mock import patch

from mulligan.consumers.engine import control
from mulligan.consumers.engine.admission import Admission
from mulligan.consumers.engine.control import Control
from mulligan.consumers.engine.news import News
from mulligan.core.far_sides import decide, sharing, verdicts
from mulligan.core.far_sides.outages import Outages
from mulligan.core.far_sides.state import FarSides
from mulligan.core.far_sides.traffic import Traffic
from mulligan.core.far_sides.watch import Watch
from mulligan.core.run import failures, holds
from mulligan.core.run.fold import far_sides as fold
from mulligan.core.run.step_state import Attempts
from mulligan.runtime.attempt import Attempt
from tests.simulation import feeds


def letting_held_steps_through():
    return patch.object(Outages, "holding", lambda outages, visit, caller: None)


def probing_without_waiting_for_the_last_probe():
    next_probe = Watch.next_probe

    def and_forgetting_it(watch, now, is_ready, requests):
        probe = next_probe(watch, now, is_ready, requests)
        if probe and (other := next_probe(watch, now, is_ready, requests)):
            other.driver._control.traffic.lines.of(watch.caller).join(other, now)
        return probe

    return patch.object(Watch, "next_probe", and_forgetting_it)


def letting_a_held_step_go_on_without_a_word():
    return patch.object(holds, "review", lambda decider, step, notice: None)


def feeding_a_loop_whose_steps_are_held():
    def blindly(loop):
        return loop.running < loop.page.concurrency and bool(loop.queue or loop.cursor < loop.total)

    return patch.object(holds, "has_room", blindly)


def holding_a_step_that_has_somewhere_else_to_go():
    def whatever_it_has(outages, visit, caller):
        visit.waits_out = True
        return holding(outages, visit, caller)

    holding = Outages.holding
    return patch.object(Outages, "holding", whatever_it_has)


def excusing_a_write_in_doubt():
    return patch.object(verdicts, "is_harmless", lambda visit, outcome: True)


def counting_an_excused_attempt():
    excuse = Attempts.excuse

    def all_the_same(attempts, why, at):
        tries = attempts.tries
        excuse(attempts, why, at)
        attempts.tries = tries

    return patch.object(Attempts, "excuse", all_the_same)


def excusing_a_rate_limit_that_lets_nothing_through():
    def always(traffic, visit, fail, now):
        needed = traffic.success_needed_since(visit, fail, now)
        return fail if needed is None else replace(fail, excuse="rate-limit")

    return patch.object(Traffic, "excused_if_busy", always)


def giving_up_at_the_first_probe():
    return patch.object(Outages, "_has_given_up", lambda outages, watch, now: watch.is_known_down(now))


def holding_an_origin_but_not_its_connections():
    def by_its_own_name(known, caller):
        return (caller.connection or caller.far_side) in known.maintenance

    return patch.object(FarSides, "is_in_maintenance", by_its_own_name)


def starting_steps_on_old_news():
    return patch.object(Admission, "is_informed", True)


def not_listening_for_a_release():
    return patch.object(News, "attend", lambda news: None)


def twice_the_turns_on_a_connection():
    apply = sharing.Book.apply

    def generously(book, entry, now):
        return apply(book if book.of_workflow else replace(book, per_second=2 * book.per_second), entry, now)

    return patch.object(sharing.Book, "apply", generously)


def all_the_places_for_each_engine():
    apply = sharing.Claim.apply
    return patch.object(
        sharing.Claim, "apply", lambda claim, engine, entry, now: apply(claim, engine, None, now)
    )


def a_new_outage_for_each_node():
    hear = decide._Decider.hear_of_node

    def afresh(decider, report):
        if decider.state.standing(report.standing.caller) is None:
            decider.state.outages.pop(report.standing.caller.far_side, None)
        hear(decider, report)

    return patch.object(decide._Decider, "hear_of_node", afresh)


def resuming_records_with_force():
    orders = control.orders_to_resume
    return patch.object(
        control, "orders_to_resume", lambda *of: (replace(order, force=True) for order in orders(*of))
    )


def resuming_records_that_failed_for_another_reason():
    return patch.object(failures, "_waits_for", lambda step, error, guarded: step.attempts.far_side)


def leaving_an_outages_records_to_a_person():
    return patch.object(Control, "_reopen", lambda control, standing: None)


def asking_before_a_late_write_can_show():
    ask_later = failures.ask_later

    def at_once(decider, step):
        write = step.effect.write
        landed_at, write.landed_at = write.landed_at, 0
        ask_later(decider, step)
        write.landed_at = landed_at

    return patch.object(failures, "ask_later", at_once)


def not_asking_about_a_lost_attempt():
    can_ask = failures.can_ask

    def unless_lost(step, plan=None):
        return can_ask(step, plan) and (plan is not None or step.error.kind != "lost")

    return patch.object(failures, "can_ask", unless_lost)


def not_undoing_a_write_that_was_found():
    succeeded = fold.succeeded

    def outside_the_ledger(run, step, port, output):
        node, step.node = step.node, replace(step.node, undo=None, confirm=None)
        succeeded(run, step, port, output)
        step.node = node

    return patch.object(fold, "succeeded", outside_the_ledger)


def sending_after_the_deadline():
    return patch.object(Attempt, "overdue", False)


FAR_SIDE_BUGS = {
    not_undoing_a_write_that_was_found: 7,
    not_listening_for_a_release: 10,
    letting_held_steps_through: 15,
    probing_without_waiting_for_the_last_probe: 15,
    letting_a_held_step_go_on_without_a_word: 15,
    feeding_a_loop_whose_steps_are_held: 15,
    holding_a_step_that_has_somewhere_else_to_go: 15,
    excusing_a_write_in_doubt: 16,
    counting_an_excused_attempt: 16,
    excusing_a_rate_limit_that_lets_nothing_through: 16,
    giving_up_at_the_first_probe: 16,
    holding_an_origin_but_not_its_connections: 17,
    starting_steps_on_old_news: 17,
    twice_the_turns_on_a_connection: 18,
    all_the_places_for_each_engine: 18,
    a_new_outage_for_each_node: 19,
    resuming_records_with_force: 20,
    resuming_records_that_failed_for_another_reason: 20,
    leaving_an_outages_records_to_a_person: 20,
    asking_before_a_late_write_can_show: 21,
    not_asking_about_a_lost_attempt: 21,
    sending_after_the_deadline: 22,
}
# These show in few seeds of the other themes.
THEME_OF = {
    not_undoing_a_write_that_was_found: feeds.ASKING,
    asking_before_a_late_write_can_show: feeds.ASKING,
    not_asking_about_a_lost_attempt: feeds.ASKING,
    sending_after_the_deadline: feeds.ASKING,
    starting_steps_on_old_news: feeds.PARKING,
    resuming_records_that_failed_for_another_reason: feeds.PARKING,
    leaving_an_outages_records_to_a_person: feeds.PARKING,
    twice_the_turns_on_a_connection: feeds.CONNECTED,
    all_the_places_for_each_engine: feeds.CONNECTED,
}
