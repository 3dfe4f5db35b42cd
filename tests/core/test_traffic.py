"""Many steps against a far side that is down or limited, on the virtual clock."""

import random
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import pytest

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.attempts import Answer, Emit, Fail
from mulligan.core.clock import SECOND, after
from mulligan.core.connection import Connection
from mulligan.core.failure import Failure
from mulligan.core.far_sides.line import Lane
from mulligan.core.far_sides.sharing import PLACES_LAPSE_SECONDS, Book, Claim
from mulligan.core.far_sides.visits import Reopen
from mulligan.core.ids import FAR_SIDES
from mulligan.core.origins import origin_of
from mulligan.core.plan import Action
from mulligan.core.values import NULL
from tests.support.story import START, Story, definition

OK = Emit(NULL)
DOWN = Fail(Failure("server", "DOWN", "it is down", "unknown", unavailable=True))
BUSY = Fail(Failure("rate-limit", "BUSY", "too many", "none"), retry_after_seconds=1)


class World(Story):
    """`answer` is given the seconds since the start and the step, and its outcome comes a little later."""

    answer_seconds = 0.05

    def __init__(self, answer):
        super().__init__()
        self.answer, self.requests, self.peak = answer, [], 0

    @property
    def seconds(self):
        return (self.now - START) / SECOND

    def execute(self, stream, effect):
        step = self.step(stream, effect)
        outcome = self.answer(self.seconds, step)
        self.requests.append((self.seconds, stream, step.frame.bundle, outcome))
        self.peak = max(self.peak, len(self.executing))
        self.clock.at(
            (after(self.now, self.answer_seconds), 0), partial(self.end, stream, effect.step, outcome)
        )

    def connect(self, **keys):
        shop = Connection("shop", "1", "https://shop", '{"url": "https://shop"}', **keys)
        self.order(c.DeployConnections, workflow="", connections=(shop,))

    def feed(self, rows, name="flow", concurrency=8, **keys):
        nodes = {
            "each": {"nodeSlug": "for-each", "config": {"items": [*range(rows)], "concurrency": concurrency}},
            "send": {"config": {"at": "https://shop"}, "onError": "break", **keys},
        }
        return self.start(self.record(definition(nodes, "each.item > send", name=name)), run=name)

    def times(self, outcome=None):
        return [seconds for seconds, _, _, each in self.requests if outcome in (None, each)]


def down_for(seconds):
    return lambda now, step=None: DOWN if now < seconds else OK


def allowing(per_second):
    taken = []

    def answer(now, step):
        if len(taken) >= per_second and now - taken[-per_second] < 1:
            return BUSY
        taken.append(now)
        return OK

    return answer


def test_probes_come_at_intervals_that_grow_to_a_minute():
    world = World(down_for(400))
    run = world.feed(100)
    world.wait(500)
    gaps = [later - earlier for earlier, later in pairwise(world.times(DOWN)[7:])]
    assert gaps == pytest.approx([1, 2, 4, 8, 16, 32, 60, 60, 60, 60, 60], rel=0.12)
    assert (run.status, len(world.times(OK))) == ("succeeded", 100)


@pytest.mark.parametrize("concurrency", [1, 3])
def test_held_work_drains_in_order_and_keeps_to_its_concurrency(concurrency):
    world = World(down_for(100))
    world.feed(200, concurrency=concurrency)
    world.wait(200)
    _probe, *rest = [bundle for _, _, bundle, outcome in world.requests if outcome is OK]
    assert rest == sorted(rest)
    assert world.peak == concurrency
    back = world.times(OK)[0]
    each_second = Counter(int(seconds - back) for seconds in world.times(OK))
    assert each_second[0] < each_second[1] < each_second[2]


def test_slow_answers_from_before_an_outage_do_not_delay_its_hold():
    world = Story()
    each = {"nodeSlug": "for-each", "config": {"items": [*range(20)], "concurrency": 2}}
    send = {"nodeSlug": "test:once", "config": {"at": "https://shop"}, "onError": "break"}
    run = world.start(world.record(definition({"each": each, "send": send}, "each.item > send")))
    slow = min(world.executing)
    for failures in range(6):
        world.wait(0.01)
        if failures == 4:
            world.end(*slow, OK)
        world.end(*max(world.executing), DOWN)
        if world.bodies(e.OutageBegan):
            break
    assert (len(run.records), len(world.bodies(e.OutageBegan))) == (6, 1)


def test_rows_that_always_fail_hold_up_no_other_and_come_to_rest():
    world = World(lambda now, step: DOWN if step.frame.bundle[0] < 6 else OK)
    run = world.feed(50, concurrency=1)
    world.wait(120)
    assert len(world.times(OK)) == 44
    world.wait(2 * 3600)
    assert (run.status, len(run.records)) == ("warning", 6)


def test_a_broken_node_stops_no_other_at_its_far_side():
    world = World(lambda now, step: DOWN if step.node.action.timeout_seconds == 5 else OK)
    broken, healthy = world.feed(50, "broken", timeoutSeconds=5), world.feed(500, "healthy")
    world.wait(30)
    assert (broken.status, healthy.status) == ("running", "succeeded")
    assert not world.bodies(e.StepHeld, "healthy")


def test_the_nodes_held_at_one_far_side_are_one_outage():
    world = World(down_for(20))
    world.feed(50, "one"), world.feed(50, "other")
    world.wait(90)
    assert (len(world.bodies(e.OutageBegan)), world.bodies(e.OutageEnded)) == (1, [])
    world.wait(5)
    assert [body.why for body in world.bodies(e.OutageEnded)] == ["recovered"]


def test_after_an_hour_steps_fail_at_once_and_their_records_come_back_with_the_far_side():
    world = World(down_for(4000))
    first = world.feed(300, "flow")
    world.wait(3590)
    assert not first.records
    world.wait(20)
    assert {step.error.code for step in first.records.values()} == {"FAR_SIDE_DOWN"}
    assert (len(first.records), len(world.times())) < (301, 80)
    world.wait(600)
    world.start(first.plan, run="later")
    world.wait(60)
    assert (first.status, first.records) == ("succeeded", {})


def test_an_outage_with_no_traffic_ends_after_an_hour_and_holds_nothing_more():
    world = World(down_for(100))
    run = world.feed(50)
    world.wait(10)
    world.order(c.CancelRun, run=run.id)
    world.wait(3600)
    assert [body.why for body in world.bodies(e.OutageEnded)] == ["no-traffic"]
    world.start(run.plan, run="later")
    assert not world.bodies(e.StepHeld, "later")


@pytest.mark.parametrize("still_down", [False, True])
def test_a_probe_that_ends_after_its_outage_begins_another_only_if_it_fails(still_down):
    world = Story()
    caller = e.Caller("https://shop", None, "flow", "send", "main", False)
    world.give(c.ReportNode(standing=e.Standing(caller, True, START, START, START)))
    world.wait(3601)
    world.give(c.ReportNode(standing=e.Standing(caller, still_down, world.now, START, START)))
    began = [body.began_at for body in world.bodies(e.OutageBegan)]
    assert began == ([START, world.now] if still_down else [START])


def test_an_engine_that_wakes_after_the_release_gives_up_what_it_has_seen_since():
    world = World(down_for(400))
    world.feed(20)
    world.wait(200)
    first, *_, last = world.bodies(e.NodeJudged)
    rules, released_at = world.traffic.rules, last.standing.changed_at - SECOND
    bodies = (
        replace(first, standing=replace(first.standing, held=False, changed_at=released_at)),
        e.OutageEnded(first.outage, "https://shop", START, world.now, "recovered"),
    )
    numbered = enumerate(bodies, rules.known.seq + 1)
    rules.hear((e.Event(FAR_SIDES, seq, world.now, "", None, 0, body) for seq, body in numbered), world.now)
    assert [type(request) for request in rules.advance(world.now)] == [Reopen]


def test_a_clock_that_is_set_back_while_work_drains_leaves_it_its_first_pace():
    visit = SimpleNamespace(caller=None)
    assert Lane(ramp_since=START).gap_seconds(visit, after(START, -3600)) == 0.25


def test_a_clock_that_is_set_back_keeps_no_started_attempt_from_leaving():
    world = World(down_for(0))
    world.connect(per_second=10)
    lines, caller = world.traffic.rules.lines, e.Caller("https://shop", "shop", "flow", "send", "main", False)
    lines.of(caller).at_work = 2
    assert lines.seconds_to_departure(caller, START) == 0
    assert 0 < lines.seconds_to_departure(caller, START) <= 0.1
    assert lines.seconds_to_departure(caller, after(START, -3600)) < 0.3


@pytest.mark.parametrize("hold_seconds", [3000, 8000])
def test_the_time_of_an_operators_hold_does_not_count_toward_giving_up(hold_seconds):
    world = World(down_for(hold_seconds + 1000))
    run = world.feed(50)
    world.wait(10)
    world.order(c.SetHeld, workflow="", name="https://shop", held=True)
    world.wait(hold_seconds)
    world.order(c.SetHeld, workflow="", name="https://shop", held=False)
    world.wait(1200)
    assert (run.status, world.bodies(e.StepParked)) == ("succeeded", [])


def test_a_restart_keeps_the_hold_and_probes_before_it_gives_up():
    world = World(down_for(5000))
    world.feed(50)
    world.wait(3500)
    world.crash(down_seconds=2000)
    world.wait(60)
    assert (world.run("flow").status, len(world.bodies(e.OutageBegan))) == ("succeeded", 1)


class Probing(World):
    """Its connection has a probe, which gets what `health` gives for the seconds since the start."""

    def __init__(self, answer, health, **keys):
        super().__init__(answer)
        self.health = health
        self.connect(probe=Action("test:work"), **keys)

    def probe(self, visit, connection):
        self.clock.at(
            (after(self.now, 0.05), 0), partial(self.traffic.probed, visit, self.health(self.seconds))
        )

    def lone_step(self, run):
        return self.start(self.record(definition({"send": {"connection": "shop"}})), run=run)


@pytest.mark.parametrize("answer_seconds", [0.05, 61])
def test_a_probe_that_says_yes_while_the_steps_fail_does_not_keep_them_for_ever(answer_seconds):
    world = Probing(down_for(10_000), down_for(0), max_hold_seconds=300)
    world.answer_seconds = answer_seconds
    run = world.lone_step("run")
    world.wait(600)
    assert run.error.code == "FAR_SIDE_DOWN"
    assert 5 < len(world.times()) < 20
    assert len(world.bodies(e.OutageBegan)) == (1 if answer_seconds < 60 else 2)


def test_after_a_false_all_clear_a_step_probes_only_when_the_connections_probe_is_answered():
    world = Probing(down_for(500), lambda now: DOWN if 3 < now < 500 else OK)
    run = world.feed(40, connection="shop", nodeSlug="test:once", concurrency=1)
    world.wait(700)
    assert [seconds for seconds in world.times() if 3.1 < seconds < 500] == []
    assert len(world.times(OK)) == 40 - len(run.records) > 35


def test_no_step_fails_on_a_verdict_that_is_older_than_a_minute():
    world = Probing(down_for(4200), down_for(4200), max_hold_seconds=300)
    first = world.lone_step("first")
    world.wait(6500)
    later = world.lone_step("later")
    world.wait(1)
    assert (first.error.code, later.status) == ("FAR_SIDE_DOWN", "succeeded")


@pytest.mark.parametrize("on_error", ["fail", "ignore"])
def test_the_steps_beside_a_probe_wait_for_it_though_their_node_has_given_up(on_error):
    world = World(down_for(3700))
    first = world.feed(20, onError=on_error)
    world.wait(3720)
    later = world.start(first.plan, run="later")
    world.wait(10)
    assert first.finished
    assert (later.status, later.handled_errors, len(world.times(OK))) == ("succeeded", 0, 20)


def test_a_step_in_line_is_probed_for_when_another_engine_has_held_its_node():
    world = Probing(down_for(0), down_for(0), per_second=0.2)
    _, waiting = world.lone_step("first"), world.lone_step("waiting")
    world.wait(1)
    caller = e.Caller("https://shop", "shop", "flow", "send", "main", False)
    world.give(c.ReportNode(standing=e.Standing(caller, True, world.now, world.now, world.now)))
    world.wait(20)
    assert (waiting.status, len(world.bodies(e.StepHeld, "waiting"))) == ("succeeded", 1)


@pytest.mark.parametrize("concurrency", [1, 2, 8])
@pytest.mark.parametrize("after_seconds", [1, 30])
@pytest.mark.parametrize("down_seconds", [60, 200])
def test_writes_that_can_ask_leave_nothing_in_doubt(concurrency, after_seconds, down_seconds):
    def answer(now, step):
        return DOWN if now < down_seconds else Answer(NULL, None) if step.asks else OK

    world = World(answer)
    asks = {"nodeSlug": "test:work", "config": {"at": "https://shop"}, "found": "${{ result }}"}
    keys = {"nodeSlug": "test:once", "reconcile": {**asks, "afterSeconds": after_seconds}}
    run = world.feed(40, concurrency=concurrency, **keys)
    world.wait(500)
    assert (run.status, run.records, len(world.times(OK))) == ("succeeded", {}, 40)


def test_two_workflows_find_a_pace_that_nobody_has_stated():
    world = World(allowing(10))
    once = {"nodeSlug": "test:once", "rateLimit": {"perSecond": 10}}
    runs = [world.feed(600, name, **once) for name in ("one", "other")]
    world.wait(200)
    assert [(run.status, len(run.records)) for run in runs] == [("succeeded", 0)] * 2
    assert len(world.times(BUSY)) < 60


def test_the_pace_recovers_by_itself():
    world = World(lambda now, step: BUSY if 0.99 < now < 1.01 else OK)
    world.feed(15_000)
    world.wait(80)
    each_second = Counter(map(int, world.times()))
    assert each_second[2] < 0.8 * each_second[0] <= each_second[30]


def test_a_far_side_that_lets_nothing_through_uses_attempts():
    world = World(lambda now, step: BUSY)
    run = world.feed(4)
    world.wait(60)
    assert (len(run.records), len(world.times())) == (4, 12)


def test_a_rate_limit_is_excused_for_at_most_max_hold_seconds():
    world = World(lambda now, step: BUSY if step.frame.bundle == (0,) else OK)
    world.connect(max_hold_seconds=20, per_second=2)
    world.feed(200, connection="shop")
    world.wait(60)
    [parked] = [event for event in world.events if isinstance(event.body, e.StepParked)]
    assert 20 < (parked.at - START) / SECOND < 45


def test_a_connection_is_used_evenly_and_fairly_up_to_its_limit():
    world = World(allowing(10))
    world.connect(per_second=10)
    world.feed(300, "wide", concurrency=100, connection="shop")
    world.feed(300, "narrow", concurrency=2, connection="shop")
    world.wait(30)
    gaps = [later - earlier for earlier, later in pairwise(world.times())]
    assert 0.1 <= min(gaps) <= max(gaps) <= 0.1 / 0.9
    served = Counter(stream for _, stream, _, _ in world.requests)
    assert served["narrow"] == pytest.approx(served["wide"], abs=3)


def test_a_connection_fills_its_places_and_no_more():
    world = World(down_for(0))
    world.connect(concurrency=3)
    runs = [world.feed(60, name, connection="shop") for name in ("one", "other")]
    world.wait(2.1)
    assert (world.peak, {run.status for run in runs}) == (3, {"succeeded"})


def test_a_summary_says_all_that_the_stream_has_said():
    world = World(down_for(1000))
    world.feed(10)
    for number in range(260):
        world.connect(concurrency=number + 1)
        world.order(c.SetHeld, workflow="", name="shop", held=number % 2 == 1)
        world.wait(0.1)
    history = world.histories[FAR_SIDES]
    [start] = [at for at, event in enumerate(history) if isinstance(event.body, e.FarSidesSummarized)]
    del history[:start]
    assert world.replay(FAR_SIDES) == world.states[FAR_SIDES]
    assert world.states[FAR_SIDES].outages


def test_turns_that_several_book_are_evenly_spaced():
    entry, turns = None, []
    for now, count in ((0, 2), (10, 1), (20, 3), (5 * SECOND, 1)):
        entry, booked = Book("shop", 10, count, False).apply(entry, now)
        turns += booked
    assert turns == [tenths * SECOND // 10 for tenths in (0, 1, 2, 3, 4, 5, 50)]


@pytest.mark.parametrize("most", [1, 2, 7])
def test_engines_never_have_more_places_than_there_are_and_none_starves(most):
    chance, entry, served = random.Random(most), None, Counter()
    places = dict.fromkeys("abc", 0)
    for now in range(0, 60 * SECOND, SECOND // 15):
        engine = chance.choice("abc")
        entry, places[engine] = Claim("shop", most, most, places[engine]).apply(engine, entry, now)
        served[engine] += places[engine]
        assert sum(places.values()) <= most
    assert min(served.values()) > max(served.values()) / 2
    assert Claim("shop", most, most, 0).apply("d", entry, after(now, PLACES_LAPSE_SECONDS))[1] == most


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("HTTPS://user:word@Shop.Example.:443/a?b", "https://shop.example"),
        (" http://shop.example:443", "http://shop.example:443"),
        ("postgres://db:5432/orders", "postgresql://db"),
        ("http://[::1]:8080/", "http://[::1]:8080"),
        ("https://bücher.example", "https://xn--bcher-kva.example"),
        *((bad, None) for bad in ("shop", "file:///a", "http://a:b", "http://a b", "http://[", "//a")),
    ],
)
def test_a_far_side_has_one_spelling(url, origin):
    assert origin_of(url) == origin
