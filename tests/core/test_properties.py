"""Random workflows meet random outcomes, crashes and operators. The checks read the events."""

from collections import Counter
from typing import ClassVar

from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
)

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.attempts import Emit, Fail, TimedOut
from mulligan.core.failure import Failure
from mulligan.core.run.step_state import DISCARDED
from mulligan.core.values import Inline, literal
from tests.core.graphs import workflows
from tests.support.properties import examples, run_seeded
from tests.support.story import Story, snapshot

REACHED = [
    *(
        e.AttemptLost,
        e.AttemptCancelled,
        e.ErrorRouted,
        e.ErrorCommitted,
        e.OutputSubstituted,
        e.OutputSupplied,
    ),
    *(e.UndoRequested, e.ConfirmRequested, e.MergeReleased, e.BundleFinished, e.StepReopened),
    *(e.OutputSupplied, e.IncompleteResolved, e.IncompleteDiscarded),
]
OUTCOMES = ["ok"] * 4 + ["data", "data", "connection", "server", "timeout"]


class Operated(RuleBasedStateMachine):
    story = None
    reached: ClassVar = Counter()

    @initialize(source=workflows(), opening=st.integers(0, 6))
    def start(self, source, opening):
        self.story = Story()
        self.plan = self.story.record(source)
        self.story.start(self.plan)
        self.forced = False
        self.outputs = 0
        self.doomed = set()
        self.end_attempts([(0, "ok")] * opening)

    @property
    def run(self):
        return self.story.states["run"]

    @precondition(lambda self: self.story.executing)
    @rule(endings=st.lists(st.tuples(st.integers(0, 9), st.sampled_from(OUTCOMES)), min_size=1, max_size=6))
    def end_attempts(self, endings):
        for pick, how in endings:
            if in_flight := list(self.story.executing):
                self.end(in_flight[pick % len(in_flight)][1], how)

    def end(self, step, how):
        self.outputs += 1
        if how == "ok":
            outcome = Emit(literal(f"output {self.outputs}"))
        elif how == "timeout":
            outcome = TimedOut()
        else:
            outcome = Fail(Failure(how, "BOOM", "it broke", "unknown" if how == "server" else "none"))
        self.story.end("run", step, outcome)

    @precondition(lambda self: self.story.timers)
    @rule()
    def wait(self):
        self.story.wait(6)

    @rule(chance=st.integers(0, 2))
    def crash(self, chance):
        if not chance:
            self.story.crash()

    @rule(chance=st.integers(0, 2), rollback=st.booleans())
    def cancel(self, chance, rollback):
        if not chance:
            self.story.order(c.CancelRun, run="run", rollback=rollback)

    @precondition(lambda self: self.run.finished)
    @rule(pick=st.integers(0, 24), force=st.sampled_from([False] * 5 + [True]), edit=st.integers(0, 9))
    def resume(self, pick, force, edit):
        node = f"n{pick}" if pick < 8 else None
        self.order(c.ResumeRun, seen_pass=self.run.passes, from_node=node, force=force, **self.edit(edit))

    @precondition(lambda self: self.run.records)
    @rule(picks=st.integers(1, 15), force=st.sampled_from([False] * 5 + [True]), edit=st.integers(0, 9))
    def resume_records(self, picks, force, edit):
        self.order(c.ResumeRecords, records=self.seen(picks), force=force, **self.edit(edit))

    @precondition(lambda self: self.run.records)
    @rule(picks=st.integers(1, 15), choice=st.sampled_from([None, "commit", "rollback"]))
    def discard(self, picks, choice):
        parked = {step: work_of_bundle(self.run, step) for step in self.run.records.values()}
        self.order(c.DiscardRecords, records=self.seen(picks), choice=choice)
        for step, work in parked.items():
            if choice == "rollback" and step.state is DISCARDED:
                self.doomed |= work

    def edit(self, pick):
        return {("input", "item", "output")[pick]: literal("edited")} if pick < 3 else {}

    def seen(self, picks):
        records = enumerate(self.run.records.values())
        return tuple(
            c.Seen(step.id, step.attempts.count) for position, step in records if picks >> position % 4 & 1
        )

    def order(self, kind, **fields):
        before = len(self.story.histories["run"])
        if self.story.order(kind, run="run", **fields):
            assert len(self.story.histories["run"]) == before, "a refusal changes nothing"
        else:
            self.forced |= fields.get("force", False)

    @invariant()
    def live_state_equals_a_replay(self):
        assert snapshot(self.run) == snapshot(self.story.replay("run", self.run.keeps_bundles))

    @invariant()
    def something_moves_unless_the_run_has_ended(self):
        assert self.run.finished or self.story.executing or self.story.timers
        assert not (self.run.finished and self.story.executing)

    def teardown(self):
        if self.story is None:
            return
        for _ in range(2000):
            if self.story.executing:
                self.end(next(iter(self.story.executing))[1], "ok")
            elif self.story.timers:
                self.story.wait(10)
            else:
                break
        assert self.run.finished, "when faults stop, the run ends"
        events = self.story.histories["run"]
        assert [event.seq for event in events] == list(range(1, len(events) + 1))
        bodies = [event.body for event in events]
        self.reached.update(map(type, bodies))
        check_attempts(self.plan, bodies)
        check_ledger(bodies, self.doomed)
        check_counts(bodies)
        check_loops_and_merges(bodies)
        if not self.forced:
            check_once_only(self.plan, bodies)


def work_of_bundle(run, step):
    """The outputs that a rollback for this record must never confirm, if it is the last open step there."""
    steps = [other for frame in step.frame.inwards() for other in frame.steps.values()]
    if step.phase != "main" or any(other is not step and other.id in other.frame.open for other in steps):
        return set()
    entries = {other.entry for other in steps if other.entry}.difference(run.ledger.to_settle or ())
    return {entry.output.json for entry in entries if not entry.taken_by}


def check_attempts(plan, bodies):
    open_attempts, last, in_set = {}, Counter(), Counter()
    for body in bodies:
        if isinstance(body, e.AttemptStarted):
            assert body.step not in open_attempts
            assert body.attempt == last[body.step] + 1
            open_attempts[body.step] = last[body.step] = body.attempt
            in_set[body.step] += 1
            node = plan.nodes[body.node]
            action = node.action if body.phase == "main" else getattr(node, body.phase)
            assert in_set[body.step] <= action.retry.max_attempts
        elif isinstance(body, e.AttemptEnded):
            assert open_attempts.pop(body.step) == body.attempt
            in_set[body.step] -= isinstance(body, e.AttemptLost)
        elif isinstance(body, e.StepReopened | e.MergeReleased):
            in_set[body.step] = 0
        elif isinstance(body, e.RunFinished):
            assert not open_attempts


def check_ledger(bodies, doomed):
    """Every output is different, so it names the work that made it."""
    settled, undone, inputs = set(), set(), {}
    for body in bodies:
        if isinstance(body, e.AttemptStarted) and body.phase == "main":
            text = body.input.json if isinstance(body.input, Inline) else ""
            assert not any(output in text for output in undone), "nothing starts from undone output"
        elif isinstance(body, e.AttemptStarted) and body.step not in inputs:
            inputs[body.step] = body.input.json
            assert body.input.json not in settled, "work is confirmed or undone once, never both"
            settled.add(body.input.json)
            assert body.phase == "undo" or body.input.json not in doomed, "a rollback is never a commit"
        elif isinstance(body, e.AttemptSucceeded) and body.phase == "undo":
            undone.add(inputs[body.step])


def check_counts(bodies):
    handled, records = 0, set()
    for body in bodies:
        handled += getattr(body, "handled", 0)
        assert handled >= 0
        if isinstance(body, e.StepParked):
            records.add(body.record)
        elif isinstance(body, e.IncompleteResolved | e.IncompleteDiscarded):
            records.remove(body.record)
        elif isinstance(body, e.RunFinished):
            assert (body.handled_errors, body.incomplete) == (handled, len(records))
            assert body.status != "warning" or records


def check_loops_and_merges(bodies):
    fired, running, limits = Counter(), Counter(), {}
    for body in bodies:
        if isinstance(body, e.RunResumed) and body.scope == "run":
            fired.clear()
        elif isinstance(body, e.LoopStarted):
            limits[body.step], running[body.step] = body.concurrency, 0
        elif isinstance(body, e.BundleStarted | e.BundleFinished):
            running[body.step] += 1 if isinstance(body, e.BundleStarted) else -1
            assert 0 <= running[body.step] <= limits[body.step]
        elif isinstance(body, e.LoopFinished | e.MergeReleased):
            fired[body.step] += 1
            assert fired[body.step] == 1
        if isinstance(body, e.LoopFinished):
            assert body.succeeded + body.failed + body.parked == body.total
            assert not running[body.step]


def check_once_only(plan, bodies):
    """A node that has one way in runs once for a bundle. On an error route it answers each new failure."""
    ways_in = Counter(
        target for node in plan.nodes.values() for port in node.edges.values() for target in port
    )
    after_error = {target for node in plan.nodes.values() for target in node.edges.get("error", ())}
    several = set()
    for node in plan.nodes.values():
        if node.id in several or node.id in after_error or (ways_in[node.id] > 1 and not node.is_merge):
            several.update([node.id, *(target for port in node.edges.values() for target in port)])
    spent_steps, spent_nodes = set(), set()
    for body in bodies:
        if not isinstance(body, e.StepEvent) or plan.nodes[body.node].action.repeatable:
            continue
        place = body.node, body.bundle
        if isinstance(body, e.UndoRequested):
            spent_steps.discard(body.target)
            spent_nodes.discard(place)
        elif body.phase == "main" and isinstance(body, e.AttemptStarted):
            assert body.step not in spent_steps
            assert body.node in several or place not in spent_nodes
        elif body.phase == "main" and may_have_acted(body):
            spent_steps.add(body.step)
            spent_nodes.add(place)


def may_have_acted(body):
    if isinstance(body, e.AttemptSucceeded):
        return True
    return isinstance(body, e.AttemptEnded) and body.error.effect == "unknown"


def test_the_invariants_hold_for_random_runs_that_reach_every_rule():
    Operated.reached.clear()
    run_seeded(Operated, max_examples=examples(300), stateful_step_count=30, report_multiple_bugs=False)
    assert not [kind.__name__ for kind in REACHED if Operated.reached[kind] < 5]
