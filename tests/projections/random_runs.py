"""Random runs, each as its pauses: the events since the last one, and what the core's fold then said."""

import json
from collections import defaultdict
from functools import cache
from itertools import product
from typing import NamedTuple

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from mulligan.core import commands as c
from mulligan.core.attempts import Answer, Fail
from mulligan.core.failure import Failure
from mulligan.core.ids import NO_WORKFLOW
from mulligan.core.values import literal
from tests.core.crowd import Crowd
from tests.core.graphs import workflows
from tests.core.test_properties import Operated
from tests.histories.states import status_of
from tests.support.properties import examples, run_seeded
from tests.support.story import definition

SHOP = "https://shop.example"
REFUSED = Failure("connection", "REFUSED", "no connection", "none", unavailable=True)
GATEWAY = Failure("server", "HTTP_503", "it is down", "unknown", unavailable=True)


class Folded(NamedTuple):
    status: str | None
    attempts: int | None
    undone: bool = False
    held: str | None = None
    asks: bool = False


class Pauses(list):
    def __init__(self):
        self.told, self.begun = 0, set()

    def note(self, story, name):
        run, events = story.states[name], story.histories[name][self.told :]
        if events:
            self.told += len(events)
            summary = run.status, run.finished, run.passes, run.handled_errors, len(run.records)
            steps = {step.id: folded(step) for step in run.steps.values()}
            self.begun |= {each.body.step for each in events if getattr(each.body, "phase", "") == "main"}
            standing = story.replay(name, keeps_bundles=True).steps
            steps |= dict.fromkeys(self.begun - standing.keys(), Folded("dropped", None))
            self.append((events, summary, set(run.records), steps))


@cache
def runs_in_crowds():
    """With signals, claims, state, keys and caps."""
    return [pauses for seed in range(examples(16)) for pauses in _runs_of_a_crowd(seed)]


def _runs_of_a_crowd(seed):
    crowd, runs = Crowd(seed), defaultdict(Pauses)
    for _ in crowd.walk():
        for run in crowd.runs:
            runs[run.id].note(crowd.story, run.id)
    return runs.values()


def calling_the_shop(source):
    workflow = json.loads(source)
    question = {"nodeSlug": "test:work", "config": {"at": SHOP}, "found": "${{ result }}", "afterSeconds": 3}
    for node in workflow["nodes"]:
        if node["nodeSlug"].startswith("test:"):
            node |= {"config": {"at": SHOP}, "onOutage": "hold"}
            node |= {"reconcile": question} if node["nodeSlug"] == "test:once" else {}
            node["retry"]["maxAttempts"] += 2
            for phase in node.keys() & {"undo", "confirm"}:
                node[phase]["config"] = {"at": SHOP}
        if node["nodeSlug"] == "for-each":
            node["config"]["concurrency"] += 1
    return json.dumps(workflow)


@cache
def random_runs():
    runs = []

    class Watched(Operated):
        def __init__(self):
            super().__init__()
            self.pauses = Pauses()
            runs.append(self.pauses)

        @invariant()
        def note(self):
            self.pauses.note(self.story, "run")

    class AtAFarSide(Watched):
        @initialize(source=workflows(), opening=st.integers(0, 6))
        def start(self, source, opening):
            Operated.start(self, calling_the_shop(source), opening)

        def end(self, step, how):
            if how in ("connection", "server"):
                self.story.end("run", step, Fail(REFUSED if how == "connection" else GATEWAY))
            elif how == "ok" and self.run.steps[step].question:
                self.outputs += 1
                output = literal(f"output {self.outputs}") if self.outputs % 3 else None
                self.story.end("run", step, Answer(literal(output is not None), output))
            else:
                super().end(step, how)

        @rule(how=st.sampled_from(["connection", "server"]), rounds=st.integers(1, 6))
        def end_all(self, how, rounds):
            for _ in range(rounds):
                for _, step in list(self.story.executing):
                    if ("run", step) in self.story.executing:
                        self.end(step, how)
                self.note()
                self.story.wait(3)
                self.note()

        @rule(held=st.booleans())
        def maintain(self, held):
            self.story.order(c.SetHeld, workflow=NO_WORKFLOW, name=SHOP, held=held)

        @invariant()
        def something_moves_unless_the_run_has_ended(self):
            """Not while it is held."""

        def teardown(self):
            """The rules of the core are tested with it."""

    run_seeded(Watched, max_examples=80, stateful_step_count=20)
    run_seeded(AtAFarSide, max_examples=80, stateful_step_count=20)
    # Chance seldom gets as far as a finished rollback and its resume.
    saga = Watched()
    saga.start(
        definition({"pay": {"undo": {"nodeSlug": "test:work"}}, "ship": None}, "pay > ship"), opening=0
    )
    for how in ("ok", "data", "ok"):
        saga.end_attempts([(0, how)])
        saga.note()
    saga.resume(pick=24, force=False, edit=9)
    saga.note()
    backoff = Watched()
    backoff.start(definition({"call": None}), opening=0)
    backoff.end_attempts([(0, "server")])
    backoff.note()
    # Nor to an outage that lasts.
    for slug, how in product(("test:work", "test:once"), ("connection", "server")):
        each = {"nodeSlug": "for-each", "config": {"items": list(range(12)), "concurrency": 3}}
        push = {"nodeSlug": slug, "onError": "break", "retry": {"maxAttempts": 1, "backoffSeconds": 0}}
        feed = AtAFarSide()
        feed.start(definition({"each": each, "push": push}, "each.item > push"), opening=0)
        for how_now in (*[how] * 8, *["ok"] * 8):
            feed.end_all(how_now, rounds=3)
    return runs


def folded(step):
    held = step.held and step.held.why
    return Folded(status_of(step), step.attempts.count, step.effect.undone, held, step.question is not None)
