"""The judges. Each is a function of the simulation that yields a sentence for each thing that is wrong."""

from functools import partial
from typing import NamedTuple

from tests.core.judges import keys, state, waits
from tests.core.judges import turns as gate
from tests.simulation.checks import (
    alerts,
    attempts,
    children,
    commands,
    connections,
    excuses,
    health,
    holds,
    loops,
    losses,
    masks,
    memory,
    outages,
    progress,
    questions,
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
    15: "held steps wait",
    16: "failures are counted fairly",
    17: "an operator's hold stops every step",
    18: "a connection's limits hold",
    19: "outages begin and end once",
    20: "an outage's records go again",
    21: "a step in doubt asks",
    22: "nothing is sent late",
    23: "a wait ends once",
    24: "a key has its effects in one run",
    25: "a run that failed without effect lets its keys go",
    26: "state is from runs that succeeded",
    27: "state never goes back",
    28: "runs of one key go in order",
    29: "the cap holds",
    30: "no run is queued for nothing",
}


class Violation(NamedTuple):
    invariant: int
    text: str

    def __str__(self):
        return f"invariant {self.invariant} ({INVARIANTS[self.invariant]}): {self.text}"


LIVE = [(5, states.live_state_equals_a_replay)]
AT_ANY_TIME = [*LIVE, (6, states.projections_equal_the_fold)]
SCHEDULES_ON_TIME = [(10, progress.commands_are_answered), (10, progress.schedules_are_on_time)]
OUTAGES_OVER = [(10, outages.outages_are_over)]
AT_REST = [
    (10, progress.runs_have_ended_or_wait_for_a_person),
    (10, progress.commands_are_answered),
    (10, progress.projections_have_caught_up),
    (13, alerts.due_alerts_fire),
    (25, memory.judged_by(keys.failed_runs_let_go)),
    (26, memory.judged_by(state.no_state_is_lost)),
    (30, memory.judged_by(partial(gate.queued_for_nothing, at_work=()))),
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
    (15, holds.every_hold_is_closed),
    (15, holds.only_steps_that_can_wait_are_held),
    (15, holds.loops_with_a_held_step_stand_still),
    (15, holds.held_nodes_send_only_probes),
    (15, holds.probes_go_one_at_a_time),
    (16, excuses.excuses_have_grounds),
    (16, excuses.harmless_probes_use_no_attempt),
    (16, excuses.steps_get_all_their_attempts),
    (16, excuses.retry_after_binds_its_step),
    (16, excuses.steps_give_up_only_after_their_time),
    (17, holds.nothing_starts_under_an_operators_hold),
    (18, connections.rates_hold),
    (18, connections.concurrency_holds),
    (18, connections.attempts_use_the_current_revision),
    (19, outages.outages_begin_and_end_once),
    (19, outages.outages_have_grounds),
    (20, outages.only_untouched_records_go_again),
    (20, outages.parked_records_go_again),
    (21, questions.answers_agree_with_the_ledger),
    (21, questions.steps_in_doubt_ask),
    (21, questions.a_stopping_run_only_asks),
    (22, questions.nothing_is_sent_after_its_deadline),
    (23, memory.judged_by(waits.waits_end_once)),
    (24, memory.judged_by(keys.a_key_has_effects_in_one_run)),
    (24, memory.judged_by(keys.writes_start_only_with_their_keys)),
    (26, memory.judged_by(state.state_is_from_runs_that_succeeded)),
    (27, memory.judged_by(state.state_never_goes_back)),
    (28, memory.judged_by(gate.runs_of_a_key_go_in_order)),
    (29, memory.judged_by(gate.the_cap_holds)),
]


def judge(simulation, checks):
    for invariant, check in checks:
        # What cannot be folded has been reported, and would only confuse the judges that rely on the fold.
        if invariant in (0, 1, 2) or not simulation.replay.unfoldable:
            for text in check(simulation):
                yield Violation(invariant, text)
