"""The order in which commands that have been read ahead are dealt with, and where a restart reads on."""

from collections import Counter

from mulligan.consumers.engine.inbox import Arrival, Inbox
from mulligan.core import commands as c
from mulligan.log.progress import Progress


def fire(run, workflow="flow"):
    return c.Fire(id=run, workflow=workflow, run=run)


def resume(run):
    return c.ResumeRecords(id=f"resume {run}", workflow="flow", run=run, records=())


def cancel(run):
    return c.CancelRun(id=f"cancel {run}", workflow="flow", run=run)


def first_taken(commands, most, crowded=()):
    inbox = Inbox(Counter())
    for position, command in enumerate(commands):
        inbox.add(Arrival(command, position))
    return [arrival.command.id for arrival in inbox.take(most, crowded.__contains__)]


def test_a_cancel_waits_neither_for_firings_nor_for_other_orders():
    backlog = [*(fire(f"f{n}") for n in range(1000)), *(resume(f"r{n}") for n in range(1000))]
    assert first_taken([*backlog, cancel("run")], 3) == ["f0", "resume r0", "cancel run"]


def test_an_order_does_not_wait_for_another_operators_bulk_order():
    bulk = [resume(f"r{n}") for n in range(1000)]
    own = c.ResumeRecords(id="own", workflow="flow", run="run", records=(), actor="other")
    assert first_taken([*bulk, own], 2) == ["resume r0", "own"]


def test_a_command_takes_along_the_earlier_ones_about_its_stream():
    commands = [fire("a"), fire("run"), resume("b"), resume("run"), cancel("run"), resume("run")]
    assert first_taken(commands, 3) == ["a", "run", "resume b", "resume run", "cancel run"]


def test_a_firing_does_not_overtake_a_deployment():
    ahead = [c.ResumeRun(id=f"resume {run}", workflow="flow", run=run) for run in "ab"]
    commands = [*ahead, c.Deploy(id="deploy", workflow="flow", revision="new"), fire("run")]
    assert first_taken(commands, 2) == ["resume a", "deploy", "run"]


def test_a_crowded_workflow_gets_its_orders_but_no_new_runs():
    commands = [fire("a"), resume("b"), fire("c", "other")]
    assert first_taken(commands, 10, crowded=["flow"]) == ["resume b", "c"]


def test_a_restart_reads_on_from_the_first_command_that_is_not_consumed():
    progress, positions = Progress(), []
    progress.delivered([4, 5, 7, 8])
    for consumed in ([], [7], [4], [8, 5]):
        progress.consumed(consumed)
        positions.append(progress.position)
    assert positions == [None, 4, 5, 9]
