"""One chaos run: load, faults, calm, and then the verdict."""

import asyncio
import json
import time
from asyncio.subprocess import PIPE
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import aiohttp

from tests.chaos.callers import Callers
from tests.chaos.engines import Engine
from tests.chaos.far_side import KEYED, FarSide
from tests.chaos.faults import draw, kinds_for
from tests.chaos.judge import judge, lost_unsent
from tests.chaos.stage import STAGES
from tests.support.command import EXECUTABLE

_SECONDS_PER_FAULT = 7  # about what a fault takes, from which the rate of webhooks follows
_AIM_SECONDS = 10  # how long a fault waits for a request to be in flight
_CALM_SECONDS = 240  # for all runs to end once the faults have
_FAIR_ANSWERS = {"202", "429", "503", "none"}


@dataclass
class Report:
    problems: list = field(default_factory=list)
    faults: Counter = field(default_factory=Counter)
    figures: dict = field(default_factory=dict)


def run_trial(back_end, faults, runs, seed, limit_seconds, output):
    """At least `runs` webhooks, and more while faults remain. Faults and engines' logs go to `output`."""
    with STAGES[back_end](runs) as stage:
        return asyncio.run(_Trial(stage, seed, output).run(faults, runs, limit_seconds))


class _Trial:
    def __init__(self, stage, seed, output):
        self._stage = stage
        self._seed = seed
        self._output = output
        self._report = Report()
        self._far_side = FarSide(seed)
        self._phase = None
        self._http = None
        stage.engines += [
            Engine(f"engine-{number}", stage.environment, output, self._report.problems)
            for number in range(2 if stage.kafka else 1)
        ]

    async def run(self, faults, runs, limit_seconds):
        connector = aiohttp.TCPConnector(limit=0)
        async with self._far_side.serving(), aiohttp.ClientSession(connector=connector) as self._http:
            supervisors = [asyncio.create_task(engine.supervise()) for engine in self._stage.engines]
            try:
                async with asyncio.timeout(limit_seconds):
                    await self._play(faults, runs)
            except TimeoutError:
                self._report.problems.append(
                    f"the limit of {limit_seconds} s was reached while {self._phase}"
                )
            finally:
                for supervisor in supervisors:
                    supervisor.cancel()
                await asyncio.wait(supervisors)
        return self._report

    def _say(self, text):
        print(time.strftime("%X"), "chaos", text, file=self._output, flush=True)

    def _enter(self, phase):
        self._phase = phase
        self._say(phase)

    async def _play(self, faults, runs):
        self._enter("deploying")
        await self._deploy()
        self._enter("injecting faults")
        started, callers = time.monotonic(), Callers(self._http, self._stage.engines, self._seed)
        async with asyncio.TaskGroup() as tasks:
            striking = tasks.create_task(self._strike_all(faults))
            per_second = runs / (max(faults, 1) * _SECONDS_PER_FAULT)
            await callers.call(per_second, lambda count: count >= runs and striking.done())
        self._report.figures["seconds of load"] = round(time.monotonic() - started)
        self._enter("waiting for the runs to end")
        found = await self._settled(set().union(*callers.accepted.values()))
        self._report.problems += judge(callers.accepted, self._far_side.ledger, found)
        self._report.problems += [f"webhooks got {each}" for each in callers.answers.keys() - _FAIR_ANSWERS]
        self._count(callers, found)
        self._enter("auditing")
        await self._audit()

    async def _deploy(self):
        files = Path(__file__).with_name("workflows").glob("*.yaml")
        definitions = [file.read_text().replace("FAR_SIDE", self._far_side.url) for file in files]
        for engine in self._stage.engines:
            await engine.serving()
        await self._ask("POST", "workflows", json={"definitions": definitions})

    async def _ask(self, method, path, **options):
        engine = self._stage.engines[0]
        headers = {"Authorization": f"Bearer {self._stage.environment['MULLIGAN_TOKEN']}"}
        while True:
            await engine.serving()
            url = f"{engine.url}/api/v1/{path}"
            with suppress(aiohttp.ClientError):
                async with self._http.request(method, url, headers=headers, **options) as response:
                    if response.status != 503:
                        assert response.ok, await response.text()
                        return await response.json()
            await asyncio.sleep(1)

    async def _strike_all(self, count):
        """Faults overlap. One whose target is still down lets the next go first."""
        random, busy = Random(self._seed), []
        waiting = [
            (kind, random.choice(kind.targets), Random(random.random()))
            for kind in draw(kinds_for(self._stage), count, random)
        ]
        self._report.figures["faults begun with a request in flight"] = 0
        async with asyncio.TaskGroup() as tasks:
            while waiting:
                await asyncio.sleep(random.uniform(1, 3))
                if fault := next((each for each in waiting if each[1] not in busy), None):
                    await self._aim()
                    waiting.remove(fault)
                    busy.append(fault[1])
                    tasks.create_task(self._strike(*fault, busy))

    async def _aim(self):
        with suppress(TimeoutError):
            async with asyncio.timeout(_AIM_SECONDS):
                while not self._far_side.in_flight:
                    await asyncio.sleep(0.05)

    async def _strike(self, kind, target, random, busy):
        if isinstance(target, Engine):
            await target.serving()
        name = f"{kind.name} {target.name}" if isinstance(target, Engine) else kind.name
        self._say(f"{name}, with {self._far_side.in_flight} requests in flight")
        self._report.figures["faults begun with a request in flight"] += self._far_side.in_flight > 0
        await kind.strike(self._stage, target, random)
        self._report.faults[kind.name] += 1
        self._say(f"{name} is over")
        busy.remove(target)

    async def _settled(self, promised):
        """All runs, once the promised ones are there and every one has ended, or patience has."""
        started = time.monotonic()
        while True:
            await asyncio.sleep(2)
            late = time.monotonic() - started > _CALM_SECONDS
            if late or time.monotonic() - self._far_side.last_arrival > 2:
                runs = await self._runs()
                if late or (all(run["finishedAt"] for run in runs) and promised <= {r["id"] for r in runs}):
                    self._report.figures["seconds until all had ended"] = round(time.monotonic() - started)
                    return runs

    async def _runs(self):
        runs, query = [], {"limit": 1000}
        while True:
            page = await self._ask("GET", "runs", params=query)
            runs += page["items"]
            if page["cursor"] is None:
                return runs
            query["cursor"] = page["cursor"]

    def _count(self, callers, runs):
        steps = [step for seen in self._far_side.ledger.values() for step in seen.items()]
        keyed = [arrivals for action, arrivals in steps if action in KEYED]
        once = [arrivals for action, arrivals in steps if action not in KEYED]
        failures = (run["reason"]["kind"] for run in runs if run["reason"] and run["workflow"] != "parent")
        self._report.figures |= {
            "webhooks accepted": len(callers.accepted),
            "answers to webhooks": dict(callers.answers),
            "runs, children included": len(runs),
            "runs failed by their own step": dict(Counter(failures)),
            "runs failed as lost, though nothing had arrived": lost_unsent(self._far_side.ledger, runs),
            "once-only steps that arrived": len(once),
            "once-only steps that arrived twice": sum(len(arrivals) > 1 for arrivals in once),
            "keyed steps that arrived": len(keyed),
            "keyed steps sent again after their effect": sum(
                any(arrival.status == 200 for arrival in arrivals[:-1]) for arrivals in keyed
            ),
        }

    async def _audit(self):
        command = (EXECUTABLE, "audit", "verify", "--json")
        process = await asyncio.create_subprocess_exec(
            *command, env=self._stage.environment, stdout=PIPE, stderr=PIPE
        )
        try:
            out, err = await process.communicate()
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        if process.returncode:
            self._report.problems.append(f"audit verify gave {process.returncode}: {(out + err)[:3000]}")
        else:
            self._report.figures["events audited"] = json.loads(out)["events"]
