"""The judges. Each is a function of the simulation that yields a sentence for each thing that is wrong."""

from typing import NamedTuple

from tests.simulation.checks import (
    alerts,
    attempts,
    children,
    commands,
    health,
    loops,
    losses,
    masks,
    progress,
    rates,
    states,
    turns,
    undoing,
)

INVARIANTS = {
    0: "no part fails by itself",
    1: "commands take effect once",
    2: "histories are whole",
    3: "side effects follow their attempts",
    4: "once-only steps run once",
    5: "live state equals a replay",
    6: "projections equal the log",
    7: "work is confirmed or undone once",
    8: "bundles add up",
    9: "firings and turns",
    10: "everything comes to rest",
    11: "a fault costs no more than it must",
    12: "a cancel stops all descendants",
    13: "alerts fire once, and do not loop",
    14: "rate limits hold",
}


class Violation(NamedTuple):
    invariant: int
    text: str

    def __str__(self):
        return f"invariant {self.invariant} ({INVARIANTS[self.invariant]}): {self.text}"


LIVE = [(5, states.live_state_equals_a_replay)]
AT_ANY_TIME = [*LIVE, (6, states.projections_equal_the_fold)]
SCHEDULES_ON_TIME = [(10, progress.commands_are_answered), (10, progress.schedules_are_on_time)]
AT_REST = [
    (10, progress.runs_have_ended_or_wait_for_a_person),
    (10, progress.commands_are_answered),
    (10, progress.projections_have_caught_up),
    (13, alerts.due_alerts_fire),
]
AT_THE_END = [
    (0, health.no_part_has_failed),
    (1, commands.orders_take_effect_once),
    (1, commands.garbage_is_rejected),
    (1, children.children_follow_their_parents),
    (2, commands.histories_are_chained),
    (2, masks.no_secret_is_stored),
    (2, masks.every_mask_can_be_opened),
    (3, attempts.each_attempt_has_one_ending),
    (3, attempts.visits_match_durable_attempts),
    (4, attempts.once_only_work_is_not_repeated),
    (4, attempts.keys_change_only_after_an_undo),
    *AT_ANY_TIME,
    (6, states.projections_equal_a_rebuild),
    (7, undoing.work_is_settled_once),
    (7, undoing.no_work_is_left_unsettled),
    (8, loops.bundles_add_up),
    (8, loops.counts_add_up),
    (9, turns.firings_are_started_or_missed),
    (9, turns.runs_take_turns),
    (11, losses.few_attempts_are_lost_unsent),
    (11, losses.an_engine_loses_nothing_that_it_outlives),
    (11, losses.a_lost_attempt_uses_none_up),
    (12, children.no_step_starts_below_a_cancelled_run),
    (13, alerts.no_other_alert_fires),
    (14, rates.rate_limits_hold),
]


def judge(simulation, checks):
    for invariant, check in checks:
        # What cannot be folded has been reported, and would only confuse the judges that rely on the fold.
        if invariant in (0, 1, 2) or not simulation.replay.unfoldable:
            for text in check(simulation):
                yield Violation(invariant, text)
