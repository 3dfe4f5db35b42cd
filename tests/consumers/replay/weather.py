"""Seeded stories of two runs that share far sides, which go down, get busy and are held by an operator."""

import json
from random import Random

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.attempts import TOO_LATE, Answer, Emit, Fail, TimedOut
from mulligan.core.connection import Connection
from mulligan.core.failure import Failure
from mulligan.core.values import literal
from tests.support.story import Story, definition

SHOP, BANK = "https://shop.example", "https://bank.example"
REFUSED = Fail(Failure("connection", "REFUSED", "no connection", "none", unavailable=True))
GATEWAY = Fail(Failure("server", "HTTP_503", "down", "unknown", 503, unavailable=True))
BUSY = Fail(Failure("rate-limit", "HTTP_429", "slow down", "none", 429), retry_after_seconds=2)
BAD = Fail(Failure("data", "HTTP_422", "no price", "none", 422))
UNCLEAR = Fail(Failure("data", "BAD_CONDITION", "`found` is null", "none"), final=True)
_AUTOMATIC = {"directive": "break", "autoComplete": {"attempts": 1, "intervalSeconds": 20}}


def connect(story, at=SHOP, **limits):
    connection = Connection("shop", f"at {at} with {limits}", at, json.dumps({"url": at}), **limits)
    story.order(c.DeployConnections, workflow="", connections=(connection,))


def _action(random, *, may_run_once=True):
    action = {"nodeSlug": "test:work", "config": {"at": random.choice([SHOP, SHOP, BANK])}}
    if random.random() < 0.3:
        action["connection"] = "shop"
    if random.random() < 0.5:
        action["retry"] = {"maxAttempts": random.randint(1, 3), "backoffSeconds": random.choice([0, 1])}
    if may_run_once and random.random() < 0.5:
        action["nodeSlug"] = "test:once"
        if random.random() < 0.7:
            question = {"found": "${{ result }}", "afterSeconds": random.choice([1, 5])}
            action["reconcile"] = _action(random, may_run_once=False) | question
    return action


def _task(random):
    task = _action(random)
    task["onError"] = random.choice(["break"] * 4 + ["ignore", "fail", "resume", _AUTOMATIC])
    if random.random() < 0.2:
        task["onOutage"] = random.choice(["hold", "proceed"])
    if random.random() < 0.3:
        task["undo"] = _action(random)
    if random.random() < 0.15:
        task["rateLimit"] = {"perSecond": 2}
    return task


def _loop(random, most):
    config = {"items": list(range(random.randint(2, most))), "concurrency": random.choice([1, 2, 4])}
    return {"nodeSlug": "for-each", "config": config | {"waitForParked": random.random() < 0.2}}


def _workflow(random):
    nodes = {"each": _loop(random, 12), "send": _task(random), "last": _task(random)}
    shape = random.choice(["plain", "chain", "nested", "fork"])
    if shape != "plain":
        nodes["more"] = _loop(random, 3) if shape == "nested" else _task(random)
    within = {
        "plain": "each.item > send",
        "chain": "each.item > more > send",
        "nested": "each.item > more, more.item > send",
        "fork": "each.item > more, each.item > send",
    }
    return definition(nodes, f"{within[shape]}, each.done > last")


def _answer(story, random, weather):
    run, step = random.choice(list(story.executing))
    chance = random.random()
    if weather == "down":
        outcome = random.choice([REFUSED, REFUSED, GATEWAY, GATEWAY, TimedOut()])
    elif weather == "busy" and chance < 0.5:
        outcome = BUSY
    elif weather != "fine" and chance > 0.85:
        outcome = random.choice([BAD, GATEWAY, TOO_LATE])
    elif story.states[run].steps[step].asks:
        answers = Answer(literal(True), literal(True)), Answer(literal(False), None)
        outcome = random.choice([*answers, *answers, UNCLEAR])
    else:
        outcome = Emit(literal(len(story.events)))
    story.end(run, step, outcome)


def _intervene(story, random):
    run = story.states[random.choice(["run", "other"])]
    records = tuple(c.Seen(step) for step in run.records if random.random() < 0.6)
    match random.choice(["crash", "cancel", "hold", "release", "release", "records", "resume", "connect"]):
        case "crash":
            story.crash(random.choice([0, 10]))
        case "cancel":
            story.order(c.CancelRun, run=run.id, rollback=random.random() < 0.5)
        case "hold" | "release" as verb:
            story.order(c.SetHeld, workflow="", name=SHOP, held=verb == "hold")
        case "records":
            choices = {"force": random.random() < 0.5}
            story.order(c.ResumeRecords, run=run.id, records=records, **choices)
        case "resume":
            story.order(c.ResumeRun, run=run.id, seen_pass=run.passes, force=random.random() < 0.5)
        case "connect":
            connect(story, random.choice([SHOP, BANK]), max_hold_seconds=20)


def weathered(seed):
    random, story, weather = Random(seed), Story(), "mixed"
    connect(story, max_hold_seconds=random.choice([5, 60]), concurrency=random.choice([None, 2]))
    plan = story.record(_workflow(random))
    story.start(plan)
    story.start(plan, run="other", awaited=random.random() < 0.2)
    for _ in range(150):
        chance = random.random()
        if chance < 0.07:
            weather = random.choice(["down", "down", "busy", "mixed"])
        elif chance < 0.11:
            _intervene(story, random)
        elif story.executing and chance < 0.9:
            _answer(story, random, weather)
        else:
            story.wait(random.choice([0.1, 1, 5, 20]))
    story.order(c.SetHeld, workflow="", name=SHOP, held=False)
    for _ in range(5000):
        if story.executing:
            _answer(story, random, "fine")
        elif story.states["run"].owing or story.states["other"].owing:
            story.wait(5)
        else:
            return story
    raise AssertionError(f"the runs of the seed {seed} do not end, though all is well")


def happenings(story):
    held = set()
    for event in story.histories["run"]:
        match body := event.body:
            case e.StepHeld():
                held.add(body.step)
                yield body.why
            case e.StepReleased():
                held.remove(body.step)
                yield body.why
            case e.BundleStarted() if held and body.node == "each":
                yield "widened"
            case e.AttemptStarted() if body.probe or body.connection_revision:
                yield "probe" if body.probe else "on a connection"
            case e.RetryScheduled() if body.excuse:
                yield f"excused for {body.excuse}"
            case e.RunResumed() if (body.reason or "").endswith("answers again"):
                yield "resumed by the engine"
            case e.QuestionAnswered():
                yield "found" if body.found else "not found"
            case e.QuestionFailed():
                yield "question failed"
