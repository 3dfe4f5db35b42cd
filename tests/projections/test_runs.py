import pytest

from mulligan.core import events as e
from mulligan.core.errors import RefusedError
from mulligan.core.ids import receipt_stream
from mulligan.core.values import Inline
from mulligan.projections.paging import every
from mulligan.projections.runs import RunCount, RunFilter
from tests.support.bench import DOWN, START, StepEvents, finished, resumed, started


async def found(bench, **conditions):
    return [run.id for run in (await bench.read.runs.page(RunFilter(**conditions)))["items"]]


async def test_a_run_follows_its_events_through_a_queue_a_failure_and_a_resume(bench):
    async def after(*bodies, **envelope):
        bench.add("r", *bodies, **envelope)
        await bench.project()
        return await bench.read.runs.get("r")

    assert (await after(started(queued=True, trigger="nightly"))).status == "queued"
    run = await after(e.RunAdmitted(START + 9, None), e.ErrorRouted(*StepEvents(1).where, DOWN, 1))
    assert (run.status, run.started_at, run.handled_errors, run.finished) == ("running", START + 9, 1, False)
    run = await after(finished("failed", error=DOWN, handled_errors=1))
    assert (run.status, run.reason, run.finished_at, run.passes) == ("failed", DOWN, bench.now, 1)
    run = await after(resumed(), StepEvents(1).reopen(handled=-1), revision="rev2", pass_=2)
    assert (run.status, run.reason, run.finished_at) == ("running", None, None)
    assert (run.passes, run.revision, run.handled_errors) == (2, "rev2", 0)
    run = await after(finished(outputs=Inline('{"push":1}')), pass_=2)
    assert (run.status, run.outputs, run.trigger) == ("succeeded", Inline('{"push":1}'), "nightly")
    assert await bench.read.runs.get("other") is None


async def test_each_filter_picks_its_runs_newest_first(bench):
    bench.add("a", started(deployed=True, trigger="nightly"), finished(handled_errors=2))
    bench.add("b", started(retry_of="a"), *StepEvents(1).parked("b"), finished("warning"))
    middle = bench.now
    child = started(parent=e.Parent("orders", "b", 1, 1, ()))
    bench.add("c", child, finished("failed", error=DOWN), workflow="stock", revision="rev2")
    await bench.project()
    for conditions, runs in [
        ({}, "cba"),
        ({"workflow": "orders"}, "ba"),
        ({"statuses": ("failed", "warning")}, "cb"),
        ({"statuses": ("failed", "succeeded")}, "ca"),
        ({"since": middle}, "c"),
        ({"until": middle}, "ba"),
        ({"handled_errors": True}, "a"),
        ({"incomplete": True}, "b"),
        ({"parent": "b"}, "c"),
        ({"retry_of": "a"}, "b"),
        ({"trigger": "nightly"}, "a"),
        ({"deployed": False}, "cb"),
        ({"revision": "rev2"}, "c"),
        ({"ids": ("a", "c")}, "ca"),
        ({"ids": ()}, ""),
        ({"search": "b"}, "b"),
        ({"workflow": "x' OR '1'='1"}, ""),
    ]:
        assert await found(bench, **conditions) == list(runs), conditions
    assert await bench.read.runs.statuses(["a", "c", "x"]) == {"a": "succeeded", "c": "failed"}
    assert await bench.read.runs.counts(RunFilter(workflow="orders")) == [
        RunCount("orders", "succeeded", 1),
        RunCount("orders", "warning", 1),
    ]
    assert await bench.read.workflows.names() == ["orders", "stock"]


async def test_a_label_of_the_run_or_a_bundle_finds_the_run_and_stays_text(bench):
    labels = {"a": "Größe 100%", "b": "Größe 1000", "c": "x_y\\z", "d": "nul\0\ud800", "e": "🙂" * 5000}
    for run, label in labels.items():
        bench.add(run, started(), StepEvents(1).begin(label=label), StepEvents(2).begin(label="later"))
    bench.add("f", started(), StepEvents(2, bundle=(0,)).begin(label="sku-7"))
    await bench.project()
    for run, label in labels.items():
        assert await found(bench, label=label) == [run]
    assert await found(bench, label="Größe 100") == await found(bench, label="🙂" * 4999) == []
    assert await found(bench, label="sku-7") == ["f"]
    for search, runs in [("GRÖSSE", "ba"), ("0%", "a"), ("_", "c"), ("y\\z", "c"), ("\0", "d")]:
        assert await found(bench, search=search) == list(runs)
    assert [(await bench.read.runs.get(run)).label for run in "af"] == ["Größe 100%", None]


async def test_pages_give_each_run_once_though_runs_share_a_time_and_more_arrive(bench):
    for name in "dbeac":
        bench.now = START
        bench.add(name, started())
    await bench.project()
    first = await bench.read.runs.page(limit=2)
    bench.add("new", started())
    await bench.project()
    rest = await bench.read.runs.page(limit=3, cursor=first["cursor"])
    assert [run.id for run in first["items"] + rest["items"]] == list("caebd")
    assert rest["cursor"] is None


async def test_a_long_list_and_a_long_history_come_whole(bench):
    for number in range(1100):
        bench.add(f"r{number}", started())
        bench.add("r0", StepEvents(number).begin())
    await bench.project()
    assert len({run.id async for run in every(bench.read.runs.page)}) == 1100
    assert [event.seq async for event in every(bench.read.events.page, "r0")] == list(range(1, 1102))
    assert [len(page) async for page in bench.read.events.stored("r0", after=1)] == [1000, 100]


@pytest.mark.parametrize("cursor", ["?", "é", "e30", "WzFd", "WyJhIiwgMSwgMV0"])
async def test_a_cursor_that_was_not_given_out_is_refused(bench, cursor):
    with pytest.raises(RefusedError, match="cursor"):
        await bench.read.runs.page(cursor=cursor)


async def test_a_prefix_names_one_run_or_is_refused(bench):
    for name in ("abc1", "abc2", "abd"):
        bench.add(name, started())
    await bench.project()
    assert [await bench.read.runs.resolve(prefix) for prefix in ("abc1", "abd")] == ["abc1", "abd"]
    with pytest.raises(RefusedError, match="abc1, abc2") as refusal:
        await bench.read.runs.resolve("abc")
    assert refusal.value.code == "ambiguous"
    for prefix in ("", "x", "ab_", "%", "\0", "a" * 10_000):
        with pytest.raises(RefusedError) as refusal:
            await bench.read.runs.resolve(prefix)
        assert refusal.value.code == "not-found"


async def test_a_history_is_filtered_by_position_step_node_and_type(bench):
    one, two = StepEvents(1), StepEvents(2, "mail")
    bench.add("r", started(), one.begin(), two.begin(), one.fail(), two.succeed(), finished())
    await bench.project()
    for conditions, seqs in [
        ({"after": 2, "through": 4}, [3, 4]),
        ({"step": 1}, [2, 4]),
        ({"node": "mail"}, [3, 5]),
        ({"types": ["AttemptFailed", "RunFinished"]}, [4, 6]),
        ({"after": 10**30}, []),
    ]:
        assert [event.seq for event in (await bench.read.events.page("r", **conditions))["items"]] == seqs
    last_seq = bench.read.events.last_seq
    assert [await last_seq("r"), await last_seq("r", "AttemptStarted"), await last_seq("x")] == [6, 3, 0]
    assert (await bench.read.events.first("r")).body == started()


async def test_a_receipt_is_found_whatever_its_command_was_called(bench):
    odd = "\0" + "".join(map(chr, range(0x4E00, 0x5E00)))
    accepted, rejected = (
        e.CommandAccepted("c", "Deploy", {}),
        e.CommandRejected(odd, "Fire", "no", "\0", None),
    )
    bench.add(receipt_stream("c"), accepted)
    bench.add(receipt_stream(odd), rejected, workflow=odd)
    await bench.project()
    assert await bench.read.events.receipts(["c", odd, "unanswered"]) == {"c": accepted, odd: rejected}
