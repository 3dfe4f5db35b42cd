"""Random workflows. Revisions of one mostly share its graph, and differ in policies and triggers."""

import json
from dataclasses import dataclass
from functools import lru_cache
from random import Random

from mulligan.compiler.workflow import compile_source
from mulligan.core.plan import Plan
from tests.core import weaving
from tests.simulation import feeds
from tests.simulation.nodes import CATALOG
from tests.simulation.weather import SITES
from tests.support.story import definition

NAMES = ["import", "orders", "billing"]  # each may call those after it
WATCHERS = {  # two, so that each could set the other off
    "pager": [
        {"id": "ended", "type": "run-ended", "status": ["failed", "warning"]},
        {"id": "missed", "type": "run-missed"},
        {"id": "down", "type": "outage-began"},
        {"id": "up", "type": "outage-ended"},
        {"id": "off", "type": "workflow-deactivated"},
    ],
    "journal": [
        {"id": "paged", "type": "run-ended", "workflow": "pager"},
        {"id": "billed", "type": "run-ended", "workflow": "billing"},
        {"id": "off", "type": "workflow-deactivated"},
    ],
}

_POLICIES = [
    "fail",
    "fail",
    "commit",
    "ignore",
    "break",
    "break",
    "break",
    {"directive": "resume", "output": "stand-in"},
    {"directive": "resume", "output": "${{ error.kind }}"},
    {"directive": "break", "autoComplete": {"attempts": 2, "intervalSeconds": 2}},
    {"directive": "break", "autoComplete": {"attempts": 1, "intervalSeconds": 6}},
]
_ENDINGS = [
    {"nodeSlug": "rollback"},
    {"nodeSlug": "commit"},
    {"nodeSlug": "ignore"},
    {"nodeSlug": "break"},
    {"nodeSlug": "break", "config": {"autoComplete": {"attempts": 2, "intervalSeconds": 2}}},
    {"nodeSlug": "resume", "config": {"output": "stand-in"}},
    {"nodeSlug": "stop-and-error"},
]


@dataclass(frozen=True)
class Revision:
    source: str
    plan: Plan


@dataclass(frozen=True)
class _Port:
    name: str
    loops: tuple[str, ...] = ()
    on_route: bool = False


class _Graph:
    """`shape` decides all that a resume needs to stay the same, and `policy` the rest."""

    def __init__(self, shape, policy, callees, sizes):
        self.shape, self.policy, self.callees = shape, policy, callees
        self.nodes, self.edges, self.ports = {}, [], []
        for number in range(shape.randint(*sizes) + (policy.random() < 0.2)):
            self._add(f"n{number}")

    def _sources(self):
        shape = self.shape
        if not self.ports or shape.random() < 0.1:
            return []
        first = self.ports[-1] if shape.random() < 0.55 else shape.choice(self.ports)
        alike = [port for port in self.ports if port.loops == first.loops and port is not first]
        return [first, shape.choice(alike)] if alike and shape.random() < 0.3 else [first]

    def _add(self, name):
        sources = self._sources()
        self.edges += [f"{port.name} > {name}" for port in sources]
        here = (
            _Port(name, sources[0].loops, all(port.on_route for port in sources)) if sources else _Port(name)
        )
        kinds = [
            "work",
            "work",
            "once",
            "dial",
            "keyed",
            self.shape.choice(["wait", "poll", "set", "staged"]),
        ]
        kinds += ["loop"] * (2 - len(here.loops)) + ["call"] * 3 * bool(self.callees)
        kinds += ["set"] * 3 * (len(sources) == 1 and sources[0].name.endswith(".item"))
        kinds += ["merge"] * 14 * (len(sources) > 1) + ["end"] * 6 * here.on_route
        match kind := self.shape.choice(kinds):
            case "end":
                self.nodes[name] = self.shape.choice(_ENDINGS)
            case "loop":
                self._add_loop(here)
            case "merge" | "wait" | "set":
                config = {"merge": {}, "wait": {"seconds": 1.5}, "set": {"value": "${{ input }}"}}[kind]
                self.nodes[name] = {"nodeSlug": kind, "config": config}
                self.ports.append(here)
            case _:
                self._add_task(here, kind)

    def _add_loop(self, here):
        policy, name = self.policy, here.name
        if self.shape.random() < 0.25:
            self.nodes[name] = {"nodeSlug": "sim:pages", "onError": policy.choice(_POLICIES)}
        else:
            config = {
                "items": list(range(self.shape.choice([0, 2, 2, 3]))),
                "concurrency": policy.randint(1, 3),
                "waitForParked": policy.random() < 0.5,
            }
            if self.shape.random() < 0.2:
                config["batchSize"] = 2
            self.nodes[name] = {"nodeSlug": "for-each", "config": config}
        self.ports.append(_Port(f"{name}.done", here.loops, here.on_route))
        self.ports.append(_Port(f"{name}.item", (*here.loops, name), here.on_route))

    def _add_task(self, here, kind):
        shape, policy = self.shape, self.policy
        settings = self.nodes[here.name] = {"nodeSlug": f"sim:{kind}", "onError": policy.choice(_POLICIES)}
        if kind == "keyed":
            key = here.name + ("-${{ index }}" if here.loops else "")
            settings |= {"nodeSlug": "sim:once", "idempotencyKey": "${{ run.id }}-" + key}
        elif kind == "call":
            callee = shape.choice(self.callees) if shape.random() < 0.95 else "nowhere"
            settings |= {"nodeSlug": "run-workflow", "config": {"name": callee}}
            if shape.random() < 0.15:
                settings["repeatable"] = False
            if policy.random() < 0.3:
                settings["timeoutSeconds"] = policy.randint(1, 4)
        if policy.random() < 0.7:
            settings["retry"] = {"maxAttempts": policy.randint(1, 3), "backoffSeconds": policy.choice([0, 1])}
        if policy.random() < 0.1:
            settings["rateLimit"] = {"perSecond": policy.choice([1, 5])}
        phases = policy.choice([(), (), (), ("undo",), ("undo",), ("confirm",), ("undo", "confirm")])
        for phase in () if kind == "staged" else phases:
            slug = policy.choice(["sim:work", "sim:once"])
            settings[phase] = {"nodeSlug": slug, "retry": {"maxAttempts": policy.randint(1, 2)}}
        if here.loops and "config" in (loop := self.nodes[here.loops[-1]]) and policy.random() < 0.4:
            loop["config"]["collect"] = here.name
        self.ports.append(here)
        if shape.random() < 0.25:
            settings["onError"] = "route"
            self.ports.append(_Port(f"{here.name}.error", here.loops, True))


def _triggers(shape, policy):
    triggers = [
        {"id": "hook", "type": "webhook", "secret": "HOOK"},
        {"id": "door", "type": "webhook", "public": True},
    ]
    if shape.random() < 0.25 and policy.random() < 0.9:
        times = shape.choice([{"everySeconds": 5}, {"everySeconds": 8}, {"cron": "* * * * *"}])
        triggers.append(
            {
                "id": "timer",
                "type": "schedule",
                **(times if policy.random() < 0.8 else {"everySeconds": 7}),
                "overlap": policy.choice(["skip", "queue", "allow"]),
                "catchUp": policy.choice(["none", "latest", "all"]),
            }
        )
    return triggers


def _fragile_call(callees):
    """Random graphs seldom make a child stop before its once-only work, which people then take up."""
    work = {"nodeSlug": "sim:work", "retry": {"maxAttempts": 1}}
    last = (
        {"nodeSlug": "run-workflow", "config": {"name": callees[0]}} if callees else {"nodeSlug": "sim:once"}
    )
    return {"n0": work, "n1": {"nodeSlug": "sim:work"} if callees else {**work}, "n2": {**work, **last}}


def remembers(family):
    """Whether its workflows have signals, claims, state, keys and caps."""
    return family % 5 in (2, 3)


def _compiled(source):
    return Revision(source, compile_source(source, "flow.json", CATALOG).plan)


@lru_cache(maxsize=64)
def revision(name, family, number, callees):
    policy = Random(f"{name} {family} {number}")
    shape = Random(f"{name} {family} {number if policy.random() < 0.1 else ''}")
    triggers = _triggers(shape, policy)
    settings = {
        "sequential": (shape.random() < 0.25) != (policy.random() < 0.1),
        "maxConsecutiveErrors": policy.randint(0, 2),
    }
    graph = _Graph(shape, policy, callees, (2, 8) if name == NAMES[0] else (1, 4))
    if family % 9 == 1:
        graph.nodes, graph.edges = _fragile_call(callees), ["n0 > n1 > n2"]
    if feeds.are_feeds(family):
        graph.nodes, graph.edges = feeds.feed(family, Random(f"{name} {family}"), policy, _POLICIES)
    if feeds.name_far_sides(family):
        feeds.aim_all(name, family, graph.nodes, policy)
    workflow = json.loads(
        definition(graph.nodes, ", ".join(graph.edges), name, triggers=triggers, settings=settings)
    )
    if remembers(family):
        weaving.weave(workflow, f"{name} {family}", wait_seconds=4)
        workflow["settings"] |= weaving.settings(Random(f"{name} {family} {policy.random() < 0.2}"))
    return _compiled(json.dumps(workflow))


@lru_cache
def watcher(name):
    page = {"nodeSlug": "sim:once", "config": {"url": f"{SITES[1]}/{name}/page/main"}}
    return _compiled(definition({"page": page}, name=name, triggers=WATCHERS[name]))
