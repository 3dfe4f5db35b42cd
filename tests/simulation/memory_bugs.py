"""Bugs to plant in signals, claims, state and the gate. Each is a patch and what it breaks."""

from dataclasses import replace
from unittest.mock import patch

from mulligan.core import claims as keys
from mulligan.core import commands as c
from mulligan.core.run import claims, ending, steps
from mulligan.core.workflow import deploying, line, seats


def a_signal_that_leaves_its_step_to_time_out():
    return patch.object(steps, "take_signal", lambda decider, step: None)


def a_key_that_is_granted_to_all():
    return patch.object(keys, "_has_it", lambda holder, now: False)


def a_resume_that_goes_on_without_its_keys():
    return patch("mulligan.core.run.fold.claims.note_resume", lambda run, roots: None)


def a_failed_run_that_keeps_its_keys():
    return patch.object(claims, "_due", lambda run, claim, parked: "held")


def keeping_the_state_of_a_failed_run():
    def whatever_became_of_it(run):
        return {name: value for each in run.staged.values() for name, value in each.values.items()}

    return patch.object(ending, "_state_to_keep", whatever_became_of_it)


def state_of_which_the_last_to_write_wins():
    take = deploying.take_from_run

    def as_of_now(decider, report):
        take(decider, replace(report, as_of=decider.workflow.seq))

    return patch.object(deploying, "take_from_run", as_of_now)


def a_lane_for_each_run():
    key_lane = seats._key_lane
    return patch.object(
        seats, "_key_lane", lambda seat: ("key", seat.run) if seat.order_key else key_lane(seat)
    )


def a_place_for_each_run_that_returns():
    enlist = line.enlist

    def at_once(decider, request: c.Enlist):
        seat = decider.workflow.seats.get(request.run)
        if seat is not None and seat.state == "resting":
            line._admit(decider, replace(seat, asked_seq=request.asked_seq))
        else:
            enlist(decider, request)

    return patch.object(line, "enlist", at_once)


def a_place_that_is_not_passed_on():
    return patch.object(deploying, "admit_next", lambda decider: None)


MEMORY_BUGS = {
    a_signal_that_leaves_its_step_to_time_out: 23,
    a_key_that_is_granted_to_all: 24,
    a_resume_that_goes_on_without_its_keys: 24,
    a_failed_run_that_keeps_its_keys: 25,
    keeping_the_state_of_a_failed_run: 26,
    state_of_which_the_last_to_write_wins: 27,
    a_lane_for_each_run: 28,
    a_place_for_each_run_that_returns: 29,
    a_place_that_is_not_passed_on: 30,
}
