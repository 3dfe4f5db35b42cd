"""Many runs of one random workflow, which share its keys, its state and its line.

In half of the walks the messages between streams take their time, as they do between embedded processes.
"""

import json
from collections import defaultdict, deque
from random import Random

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.attempts import Emit, Fail, TimedOut
from mulligan.core.failure import Failure
from mulligan.core.run.state import Run
from mulligan.core.values import literal
from tests.core import weaving
from tests.core.graphs import drawn_by
from tests.core.judges import Log, keys, state, turns, waits
from tests.support.story import Story, snapshot

_FAILURES = ["data"] * 3 + ["connection", "server", "timeout"]
_BY_POST = c.Enlist | c.StandAside | c.ReportRun | c.Admit | c.ChangeClaim | c.AnswerClaim


class Posted(Story):
    """Each stream gets its messages in the order in which they were sent."""

    def __init__(self):
        super().__init__()
        self.post = defaultdict(deque)

    def deliver(self, command):
        if isinstance(command, _BY_POST):
            self.post[command.stream].append(command)
        else:
            super().deliver(command)

    def hand_over(self, chance):
        stream = chance.choice(list(self.post))
        command = self.post[stream].popleft()
        if not self.post[stream]:
            del self.post[stream]
        super().deliver(command)
        self._settle()


def _with_links(workflow):
    """A step before a wait sends its link out."""
    slugs = {node["id"]: node for node in workflow["nodes"]}
    for edge in workflow["edges"]:
        source, target = slugs[edge["from"]], slugs[edge["to"]]
        if target["nodeSlug"] == "wait-for-signal" and source["nodeSlug"].startswith("test:"):
            source["config"] = {"link": f"${{{{ signal_url('{target['id']}') }}}}"}
    return workflow


class Crowd:
    def __init__(self, seed):
        self.chance = chance = Random(seed)
        self.outcomes = ["ok"] * chance.choice([3, 8]) + _FAILURES
        self.story = story = Posted() if seed % 2 else Story()
        self.post = getattr(story, "post", {})
        self.effects, self.count = set(), 0
        self.workflow = _with_links(weaving.weave(json.loads(drawn_by(chance)), seed, wait_seconds=8))
        for node in self.workflow["nodes"]:
            if (
                node["nodeSlug"] == "test:work"
                and chance.random() < 0.4
                and not node.keys() & {"undo", "confirm"}
            ):
                node["nodeSlug"] = "test:read"
        self.plan = story.deploy(self.source())
        self.revises = chance.random() < 0.3

    def source(self):
        return json.dumps({**self.workflow, "settings": weaving.settings(self.chance)})

    @property
    def runs(self):
        return [each for each in self.story.states.values() if isinstance(each, Run)]

    def walk(self, turns=60):
        """Pauses after each turn."""
        for _ in range(turns):
            runs, story = self.runs, self.story
            stopped = any(run.finished and run.status != "succeeded" for run in runs)
            has_records = any(run.records for run in runs)
            urges = {
                self.fire: 3 * (len(runs) < 5),
                self.end_attempt: 12 * bool(story.executing),
                self.hand_over: 15 * bool(self.post),
                self.wait: 2,
                self.crash: 0.7,
                self.deploy: 0.7 * self.revises,
                self.set_state: 0.3,
                self.signal: 3 * bool(runs and self.plan.signals),
                self.cancel: bool(runs),
                self.resume: 3 * stopped,
                self.retry: 0.7 * stopped * (len(runs) < 8),
                self.resume_records: 2 * has_records,
                self.discard: 2 * has_records,
            }
            self.chance.choices(list(urges), list(urges.values()))[0]()
            story.wait(0)  # an engine lets no timer lie that is due
            yield
        for _ in range(5000):
            if self.post:
                self.hand_over()
            elif self.story.executing:
                self.end_attempt("ok")
            elif self.story.timers:
                self.story.wait(10)
            else:
                break
        yield

    # What happens

    def fire(self):
        name, payload = f"run{len(self.runs)}", weaving.payload(self.chance)
        if self.chance.random() < 0.1:
            self.story.start(self.story.record(self.source()) if self.revises else self.plan, payload, name)
        else:
            self.story.order(c.Fire, run=name, payload=literal(payload))

    def end_attempt(self, how=None):
        run, step = self.chance.choice(list(self.story.executing))
        how, attempt = (
            how or self.chance.choice(self.outcomes),
            self.story.run(run).steps[step].attempts.count,
        )
        if how in ("ok", "server", "timeout"):
            self.effects.add((run, step, attempt))
        failure = Fail(Failure(how, "BOOM", "it broke", "unknown" if how == "server" else "none"))
        self.story.end(run, step, {"ok": Emit(self.fresh()), "timeout": TimedOut()}.get(how, failure))

    def hand_over(self):
        for _ in range(self.chance.choice([1, 1, 3, 10])):
            if self.post:
                self.story.hand_over(self.chance)

    def wait(self):
        self.story.wait(self.chance.choice([2, 2, 4, 8, 21]))

    def crash(self):
        self.story.crash(self.chance.choice([0, 0, 10]))

    def deploy(self):
        self.plan = self.story.deploy(self.source())

    def set_state(self):
        self.story.order(c.SetState, values={"cursor": self.fresh()}, actor="ops")

    def signal(self):
        chance, run = self.chance, self.chance.choice(self.runs)
        waiting = [step.node for step in run.open.values() if step.awaits == "signal"]
        node = chance.choice(waiting * 4 + [each for each in run.plan.nodes.values() if each.signal])
        bundle = chance.choice([None, tuple(chance.randrange(3) for _ in node.loops)])
        choice = chance.choice([*node.choices[:1] * 4, *node.choices, None])
        self.order(c.SendSignal, run, signal=node.signal, bundle=bundle, choice=choice, data=self.fresh())

    def cancel(self):
        self.order(c.CancelRun, self.chance.choice(self.runs), rollback=self.chance.random() < 0.5)

    def stopped(self):
        return self.chance.choice([run for run in self.runs if run.finished and run.status != "succeeded"])

    def resume(self):
        run = self.stopped()
        node = self.chance.choice(sorted(run.reached)) if self.chance.random() < 0.3 else None
        self.order(c.ResumeRun, run, from_node=node, **self.corrections())

    def retry(self):
        self.order(c.RetryRun, self.stopped(), retry=f"run{len(self.runs)}", force=self.chance.random() < 0.5)

    def records(self):
        run = self.chance.choice([run for run in self.runs if run.records])
        steps = self.chance.sample(list(run.records), self.chance.randint(1, len(run.records)))
        return run, tuple(map(c.Seen, steps))

    def resume_records(self):
        run, records = self.records()
        self.order(c.ResumeRecords, run, records=records, **self.corrections())

    def discard(self):
        run, records = self.records()
        choice = self.chance.choice([None, "commit", "rollback"])
        self.order(c.DiscardRecords, run, records=records, choice=choice)

    def corrections(self):
        chance = self.chance
        edit = {chance.choice(["input", "item", "output"]): self.fresh()} if chance.random() < 0.2 else {}
        return {"force": chance.random() < 0.4, "deployed": self.plan.revision, **edit}

    def fresh(self):
        self.count += 1
        return literal(f"value {self.count}")

    def order(self, kind, run, **fields):
        self.story.wait(0.001)  # no two orders come in one instant, or before a timer that is due
        before = len(self.story.histories[run.id])
        if self.story.order(kind, run=run.id, **fields):
            assert len(self.story.histories[run.id]) == before, "a refusal changes nothing"

    # What must hold

    @property
    def log(self):
        return Log(self.story.events, self.story.plans, self.effects)

    def faults(self):
        """Takes the walk."""
        for turn, _ in enumerate(self.walk()):
            yield from self._faults_now()
            if turn % 10 == 0:  # the last is among them
                yield from self._unlike_their_fold()
        yield from self._faults_at_the_end()

    def _unlike_their_fold(self):
        for stream, live in self.story.states.items():
            if snapshot(live) != snapshot(self.story.replay(stream, getattr(live, "keeps_bundles", False))):
                yield f"{stream} is in a state that its events do not fold to"

    def _faults_now(self):
        story = self.story
        if self.post:
            return
        moving = {stream for stream, _ in (*story.executing, *story.timers)}
        for run in self.runs:
            if run.status == "running" and run.id not in moving:
                yield f"{run.id} is running, and nothing will move it"
        log = self.log
        yield from turns.queued_for_nothing(log, at_work={run for run, _ in story.executing})
        yield from keys.failed_runs_let_go(log)

    def _faults_at_the_end(self):
        log = self.log
        yield from (f"{run.id} never ends" for run in self.runs if run.status == "running")
        for judge in (
            waits.waits_end_once,
            keys.a_key_has_effects_in_one_run,
            keys.writes_start_only_with_their_keys,
            state.state_is_from_runs_that_succeeded,
            state.state_never_goes_back,
            state.no_state_is_lost,
            turns.runs_of_a_key_go_in_order,
            turns.the_cap_holds,
        ):
            yield from judge(log)

    def happenings(self):
        for event in self.story.events:
            body = event.body
            yield type(body).__name__
            if isinstance(body, e.ClaimAnswered):
                yield f"{body.to} {'granted' if body.granted else 'refused'}"
            elif isinstance(body, e.StateWritten) and body.dropped:
                yield "dropped"
            elif isinstance(body, e.AttemptSucceeded):
                yield f"on {body.port}"
