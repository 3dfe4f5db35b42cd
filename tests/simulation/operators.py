"""People and callers. They look at the log, think for a moment, and send commands until acknowledged."""

import asyncio
from dataclasses import replace

from mulligan.core import commands as c
from mulligan.core.errors import UnreachableError
from mulligan.core.ids import derived_id, firing_id
from mulligan.core.run.relatives import spent_nodes
from mulligan.core.values import literal
from mulligan.core.workflow.missed import Missed
from mulligan.log.messages import message_for
from tests.core import weaving
from tests.simulation import feeds, workflows
from tests.simulation.checks.commands import answers
from tests.simulation.loop import Process


def _could_yet_spend(run):
    """Whether it is a child that has stopped before its once-only work."""
    stopped = run.start.parent and run.status in ("failed", "cancelled") and not spent_nodes(run)
    return bool(stopped) and any(not node.action.repeatable for node in run.plan.nodes.values())


class Operators:
    def __init__(self, cluster, replay, family):
        self.process = Process("operator")
        self.acknowledged = []
        self.garbage = 0
        self.unanswered = 0
        self._cluster, self._world, self._chance = cluster, cluster.world, cluster.world.chance
        self._replay = replay
        self._family = family
        self._names = workflows.NAMES[: 1 + self._family % 3]
        self._count = 0

    async def set_up(self):
        revisions = [self._revision(name, 0) for name in self._names]
        if self._chance.random() < (0.5 if feeds.name_far_sides(self._family) else 0.25):
            revisions[:0] = map(workflows.watcher, workflows.WATCHERS)
        await self.deliver([order for each in revisions for order in self._deployment(each)])
        while any(f"workflow:{each.plan.workflow}" not in self._replay.states for each in revisions):
            await asyncio.sleep(0.5)

    async def work(self):
        chance, runs = self._chance, self._replay.runs.values()
        are_feeds = feeds.are_feeds(self._family)  # which soon end, so more of them come later
        remembers = workflows.remembers(self._family)  # their runs must meet
        runs_left = chance.randint(1, 4) + 2 * are_feeds + 3 * remembers
        hasty = chance.random() < 0.3
        # Or few runs would last through an outage, and few records until its end.
        meddling = chance.choice([0.05, 0.2, 1]) if feeds.name_far_sides(self._family) else 1
        while True:
            has_records = any(run.records for run in runs)
            has_stopped = any(run.status in ("failed", "cancelled") for run in runs)
            starting = runs_left and (100 if not runs else 0.7 if are_feeds else 3)
            urges = {
                self._fire: starting,
                self._start: starting / 3,
                self._cancel: meddling if any(not run.finished for run in runs) else 0.3,
                self._retry: has_stopped * 1.2 + has_records * 0.5,
                self._resume_run: 6 if has_stopped else 2 * meddling if has_records else 0.1,
                self._take_up_a_child: 12 * any(map(_could_yet_spend, runs)),
                self._resume_records: has_records * 6 * meddling,
                self._discard: has_records * 2 * meddling,
                self._signal: 6 * any(run.plan.signals and not run.finished for run in runs),
                self._set_state: 0.5 * remembers,
                self._missed: 1,
                self._deploy: 0.3,
                self._set_active: 0.3,
                self._send_garbage: 0.2,
                self._look_on: 4,
            }
            [action] = chance.choices(list(urges), list(urges.values()))
            runs_left -= action in (self._fire, self._start)
            action()
            await asyncio.sleep(chance.expovariate(2))
            # Most people wait for an answer, or nearly all their orders would be stale.
            while not hasty and (self.unanswered or not answers(self._replay, self.acknowledged[-1])):
                await asyncio.sleep(0.25)

    def _look_on(self):
        pass

    async def end_schedules(self):
        """Deploy each workflow as it is, less its schedule."""
        for name in self._names:
            plan = self._replay.states[f"workflow:{name}"].plan
            others = tuple(each for each in plan.triggers if each.type != "schedule")
            if others != plan.triggers:
                plan = replace(plan, revision=derived_id(plan.revision), triggers=others)
                await self.deliver(self._deployment(workflows.Revision("", plan)))

    # Sending

    def order(self, kind, workflow, **fields):
        """Its `reason` is its id, so that what it caused can be found in the log."""
        self._count += 1
        name = f"order-{self._count}"
        return kind(id=name, workflow=workflow, actor="operator", reason=name, **fields)

    def send(self, *orders):
        self.unanswered += 1
        pause_seconds = self._chance.choice([0, 0, 0, 0, 0, 0.3, 0.3, 1.5])
        self.process.spawn(self._send_after(pause_seconds, orders))

    async def _send_after(self, pause_seconds, orders):
        await asyncio.sleep(pause_seconds)
        if not await self._offer(orders[0]):
            await self.deliver(orders)
        self.unanswered -= 1

    async def _offer(self, order):
        """A webhook goes straight to the engine of the process that took the request."""
        host = self._chance.choice(self._cluster.hosts)
        if not isinstance(order, c.Fire) or order.trigger is None:
            return False
        process = host.process
        offer = process.spawn(host.engine.offer(order))
        await asyncio.wait([offer])
        if not process.alive or offer.cancelled() or not offer.result():
            return False
        self._world.count("webhook taken without the log", order.id)
        self.acknowledged.append(order)
        return True

    async def deliver(self, orders):
        while True:
            try:
                await self._cluster.broker.send([message_for(order) for order in orders])
                break
            except UnreachableError:
                await asyncio.sleep(0.5)
        self.acknowledged += orders
        for order in orders:
            if self._world.story is not None:
                self._world.tell(order.source if isinstance(order, c.RecordRevision) else repr(order))

    def _send_garbage(self):
        broker, chance = self._cluster.broker, self._chance
        name = chance.choice(self._names)
        order = self.order(c.CancelRun, name, run=chance.choice(["no-such-run", f"workflow:{name}"]))
        self._world.count("garbage command")
        if chance.random() < 0.4:
            self.send(order)
            return
        self.garbage += 1
        data = chance.choice([b"", chance.randbytes(30), message_for(order).data[:14]])
        broker.append(chance.randrange(broker.partitions), data)

    # Workflows

    def _revision(self, name, number=None):
        callees = tuple(self._names[self._names.index(name) + 1 :])
        number = self._chance.randrange(3) if number is None else number
        return workflows.revision(name, self._family, number, callees)

    def _record(self, revision):
        plan = revision.plan
        return self.order(c.RecordRevision, plan.workflow, source=revision.source, plan=plan)

    def _deployment(self, revision):
        plan = revision.plan
        return [self._record(revision), self.order(c.Deploy, plan.workflow, revision=plan.revision)]

    def _deploy(self):
        self.send(*self._deployment(self._revision(self._chance.choice(self._names))))

    def _set_active(self):
        name = self._chance.choice(self._names)
        active = not self._replay.states[f"workflow:{name}"].active or self._chance.random() < 0.5
        self.send(self.order(c.SetActive, name, active=active))

    def _set_state(self):
        values = {"cursor": literal(f"set by hand {self._count}")}
        self.send(self.order(c.SetState, self._chance.choice(self._names), values=values))

    def _missed(self):
        states = self._replay.states.items()
        found = [(stream, state) for stream, state in states if isinstance(state, Missed) and state.remaining]
        if found:
            stream, missed = self._chance.choice(found)
            name, missed_id = self._replay.streams[stream][0].event.workflow, missed.firings.missed
            if self._chance.random() < 0.25:
                self.send(self.order(c.DiscardMissed, name, missed=missed_id, seen=missed.seq))
            for _ in range(self._chance.choice([1, 1, 2])):
                self.send(self.order(c.StartMissed, name, missed=missed_id, seen=missed.seq))

    # Runs

    def _fire(self):
        name = self._chance.choice([self._names[0], *self._names])
        run = firing_id(name, "hook", self._count)
        trigger = self._chance.choice(["hook", "hook", "hook", "door", None, None])
        if self._chance.random() < 0.1:  # someone knows the id before the run exists
            self.send(self.order(c.CancelRun, name, run=run))
        fields = {"payload": self._payload(), "awaited": trigger == "door"}
        for _ in range(2 if trigger and self._chance.random() < 0.2 else 1):  # the caller's key repeats
            self.send(self.order(c.Fire, name, run=run, trigger=trigger, **fields))

    def _start(self):
        revision = self._revision(self._chance.choice(self._names))
        plan, run = revision.plan, derived_id("run", self._count)
        fields = {"run": run, "revision": plan.revision, "payload": self._payload()}
        self.send(self._record(revision), self.order(c.StartRun, plan.workflow, **fields))

    def _payload(self):
        return literal(weaving.payload(self._chance) if workflows.remembers(self._family) else "payload")

    def _signal(self):
        chance, run = self._chance, self._pick(lambda run: run.plan.signals and not run.finished)
        if run is None or not run.plan.signals:
            return
        waiting = [step.node for step in run.open.values() if step.awaits == "signal"]
        node = chance.choice(waiting * 4 + [each for each in run.plan.nodes.values() if each.signal])
        bundle = chance.choice([None, tuple(chance.randrange(3) for _ in node.loops)])
        for _ in range(chance.choice([1, 1, 2])):  # two people may answer, and one by a link
            fields = {"signal": node.signal, "bundle": bundle, "seen": chance.choice([run.seq, None])}
            fields["choice"] = chance.choice([*node.choices[:1] * 4, *node.choices, None])
            fields["data"] = literal(f"answer {self._count}")
            self.send(self.order(c.SendSignal, run.workflow, run=run.id, **fields))

    def _pick(self, wanted):
        runs = list(self._replay.runs.values())
        if self._chance.random() < 0.97:
            runs = [run for run in runs if wanted(run)]
        return self._chance.choice(runs) if runs else None

    def _cancel(self):
        if run := self._pick(
            lambda run: not run.finished or (run.status == "cancelled" and run.ledger.entries)
        ):
            self.send(
                self.order(
                    c.CancelRun, run.workflow, run=run.id, seen=run.seq, rollback=self._chance.random() < 0.5
                )
            )

    def _retry(self):
        chance = self._chance
        run = self._pick(lambda run: run.finished and run.status != "succeeded")
        if run is None:
            return
        for _ in range(chance.choice([1, 1, 2])):  # two people may do the same, and one may not have looked
            fields = {"retry": derived_id("retry", self._count), "force": chance.random() < 0.1}
            fields["deployed"] = self._deployed(run)
            seen = chance.choice([run.seq, None])
            self.send(self.order(c.RetryRun, run.workflow, run=run.id, seen=seen, **fields))

    def _deployed(self, run):
        workflow = self._replay.states.get(f"workflow:{run.workflow}")
        return workflow and workflow.plan and workflow.plan.revision

    def _resume(self, kind, run, **fields):
        chance, before = self._chance, []
        frames = (step.frame for step in (*run.open.values(), *run.records.values()) if step.frame.item)
        shaping = [
            step for frame in frames for step in frame.steps.values() if step.node.action.slug == "set"
        ]
        if shaping and chance.random() < 0.6:
            fields["item"] = literal("edited")
            fields["recomputed"] = {str(step.id): literal("done over") for step in shaping}
            if chance.random() < 0.2:  # one of them has read the item through a step with a side effect
                fields["outdated"] = {str(shaping[0].id): ""}
                fields["reads"] = dict.fromkeys(run.plan.nodes, ("input",))
        elif chance.random() < 0.2:
            fields[chance.choice(["input", "item", "output"])] = literal("edited")
        if chance.random() < 0.25 and run.workflow not in workflows.WATCHERS:
            revision = self._revision(run.workflow)
            before, fields["revision"] = [self._record(revision)], revision.plan.revision
        elif chance.random() < 0.7:
            fields["deployed"] = self._deployed(run)
        fields["force"] = chance.random() < (
            0.4 if any(step.effect.spent for step in run.steps.values()) else 0.1
        )
        for _ in range(chance.choice([1, 1, 1, 1, 1, 2])):  # two people may do the same
            self.send(*before, self.order(kind, run.workflow, run=run.id, seen=run.seq, **fields))
            before = [self._record(revision)] if before else []

    def _resume_run(self):
        if run := self._pick(lambda run: run.finished and (run.status != "succeeded" or run.records)):
            node = self._chance.choice(sorted(run.reached)) if self._chance.random() < 0.25 else None
            self._resume(c.ResumeRun, run, from_node=node)

    def _take_up_a_child(self):
        """One person goes on with a child, and another, sooner or later, has its parent call a new one."""
        chance = self._chance
        child = chance.choice(list(filter(_could_yet_spend, self._replay.runs.values())))
        parent = self._replay.runs[child.start.parent.run]
        node = chance.choice([name for name in parent.plan.nodes if name in parent.reached][:2])
        for run, fields in ((child, {}), (parent, {"from_node": node})):
            kind = chance.choice([c.ResumeRun, c.ResumeRun, c.RetryRun])
            fields = fields if kind is c.ResumeRun else {"retry": derived_id("retry", self._count)}
            order = self.order(kind, run.workflow, run=run.id, **fields)
            self.unanswered += 1
            self.process.spawn(self._send_after(chance.choice([0, 0.1, 3]), [order]))

    def _some_records(self):
        run = self._pick(lambda run: run.records)
        if run is None or not run.records:
            return None, ()
        steps = self._chance.sample(list(run.records.values()), self._chance.randint(1, len(run.records)))
        return run, tuple(c.Seen(step.id) for step in steps)

    def _resume_records(self):
        run, records = self._some_records()
        if run:
            self._resume(c.ResumeRecords, run, records=records)

    def _discard(self):
        run, records = self._some_records()
        if run:
            choice = self._chance.choice([None, "commit", "rollback"])
            self.send(
                self.order(
                    c.DiscardRecords, run.workflow, run=run.id, seen=run.seq, records=records, choice=choice
                )
            )
