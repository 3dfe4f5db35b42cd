from dataclasses import replace

from mulligan.core import events as e
from mulligan.core.ids import record_id
from mulligan.core.values import NULL, Elements, Inline
from mulligan.projections.database import shaped
from mulligan.projections.steps import BundleTally, NodeCount, StepFilter
from tests.support.bench import DOWN, START, StepEvents, finished, resumed, started

LOOP = StepEvents(1, "each")


def loop_of(bundles):
    page = e.LoopStarted(*LOOP.where, Elements(()), bundles, 1, None, None, True, None)
    return LOOP.begin(), LOOP.succeed(port=None), page


async def test_each_event_leaves_the_step_as_users_would_describe_it(bench):
    step, substitute = StepEvents(1, bundle=(3, 10)), Inline('"spare"')
    bench.add("r", started())
    for body, expected in [
        (step.begin(), ("running", 1, None, None, None)),
        (step.fail(), ("failed", 1, None, None, DOWN)),
        (step.retry(), ("retrying", 1, None, None, DOWN)),
        (step.begin(2), ("running", 2, None, None, DOWN)),
        (step.succeed(2), ("succeeded", 2, "out", Inline("1"), None)),
        (e.WaitStarted(*step.where, START, None), ("waiting", 2, None, None, None)),
        (e.ErrorRouted(*step.where, DOWN, 1), ("failed", 2, "error", None, DOWN)),
        (
            e.OutputSubstituted(*step.where, DOWN, 0, "out", substitute),
            ("substituted", 2, "out", substitute, DOWN),
        ),
        (e.ErrorIgnored(*step.where, DOWN, 0), ("ignored", 2, None, None, DOWN)),
        (step.park("r", DOWN), ("parked", 2, None, None, DOWN)),
        (e.OutputSupplied(*step.where, "out", NULL, None, None), ("skipped", 2, "out", NULL, None)),
        (e.ChildRequested(*step.where, "child", "stock", NULL, None), ("waiting", 2, None, None, None)),
        (e.StepCancelled(*step.where, None), ("cancelled", 2, None, None, None)),
    ]:
        bench.add("r", body)
        await bench.project()
        shown = await bench.read.steps.get("r", 1)
        assert (shown.status, shown.attempts, shown.port, shown.output, shown.error) == expected, body
    assert (shown.bundle, shown.child, shown.finished_at) == ((3, 10), "child", bench.now)


async def test_a_step_shows_as_undone_until_it_runs_again(bench):
    for run in ("undone", "redone", "stuck"):
        work, undo = StepEvents(1), StepEvents(2, phase="undo")
        bench.add(run, started(), work.begin(), work.succeed(), e.UndoRequested(*undo.where, 1), undo.begin())
        bench.add(run, undo.fail() if run == "stuck" else undo.succeed(port=None))
    bench.add("undone", e.EditDeferred(*work.where, NULL, None, None, None))
    bench.add("redone", work.reopen(restart=True), work.begin(2), work.succeed(2))
    await bench.project()
    states = [(await bench.read.steps.get(run, 1)).state for run in ("undone", "redone", "stuck")]
    assert states == ["undone", "succeeded", "succeeded"]
    assert (await bench.read.steps.get("undone", 2)).target == 1


async def test_steps_are_filtered_paged_and_counted(bench):
    bench.add("r", started(), *loop_of(3))
    good, routed, parked = (StepEvents(index + 2, bundle=(index,)) for index in range(3))
    bench.add("r", good.begin(), good.succeed(), e.BundleFinished(*LOOP.where, 0, "succeeded", None))
    bench.add("r", routed.begin(), routed.fail(), e.ErrorRouted(*routed.where, DOWN, 1))
    bench.add("r", *parked.parked("r"), e.BundleFinished(*LOOP.where, 2, "parked", None))
    await bench.project()
    for conditions, steps in [
        ({"node": "push"}, [2, 3, 4]),
        ({"statuses": ("failed", "running")}, [1, 3]),
        ({"statuses": ("no-such",)}, []),
        ({"bundle": ()}, [1]),
        ({"bundle": (1,)}, [3]),
        ({"troubled": True}, [3, 4]),
        ({"phase": "undo"}, []),
    ]:
        assert [
            step.id for step in (await bench.read.steps.page("r", StepFilter(**conditions)))["items"]
        ] == steps
    cursor = (await bench.read.steps.page("r", limit=3))["cursor"]
    assert [step.id for step in (await bench.read.steps.page("r", cursor=cursor))["items"]] == [4]
    assert await bench.read.steps.node_counts("r") == [
        shaped(NodeCount, "each", "main", "running", None, 1),
        shaped(NodeCount, "push", "main", "parked", None, 1),
        shaped(NodeCount, "push", "main", "routed", "error", 1),
        shaped(NodeCount, "push", "main", "succeeded", "out", 1),
    ]
    assert await bench.read.steps.bundle_tallies("r") == [shaped(BundleTally, "each", 3, 1, 0, 1)]
    bench.add("r", e.BundleFinished(*LOOP.where, 2, "succeeded", "parked"))
    await bench.project()
    assert await bench.read.steps.bundle_tallies("r") == [shaped(BundleTally, "each", 3, 2, 0, 0)]


async def test_a_loop_of_an_ended_run_does_not_show_as_running(bench):
    bench.add("held", started(), *loop_of(1), *StepEvents(2, bundle=(0,)).parked("held"), finished("warning"))
    bench.add("failed", started(), *loop_of(1), finished("failed"))
    bench.add("resumed", started(), *loop_of(1), finished("failed"), resumed())
    await bench.project()
    states = [(await bench.read.steps.get(run, 1)).state for run in ("held", "failed", "resumed")]
    assert states == ["waiting", "cancelled", "running"]


async def test_the_tables_are_the_same_however_events_are_batched(bench):
    work, undo, item = StepEvents(2), StepEvents(3, phase="undo"), StepEvents(4, bundle=(0,))
    record, odd = record_id("r", 4), replace(DOWN, code="\0", message="a\0b\udc80" * 1000)
    bench.deploy("orders", "rev1")
    bench.add("r", started(), *loop_of(2), work.begin(label="first"), work.succeed(output='"\0"'))
    bench.add("r", *item.parked("r", error=odd, labels=("a\0",), next_at=START))
    bench.add("r", e.BundleFinished(*LOOP.where, 0, "parked", None), e.ErrorIgnored(*work.where, DOWN, 1))
    bench.add("r", finished("warning", handled_errors=1), resumed(), item.reopen(record), item.begin(2))
    bench.add("r", e.StepFailed(*item.where, DOWN, 0), e.UndoRequested(*undo.where, 2), undo.begin())
    bench.add("r", undo.succeed(port=None), finished("failed", error=odd, handled_errors=1), resumed())
    bench.add("r", LOOP.reopen(restart=True, handled=-1), *loop_of(5), work.begin(2, label="second"))
    bench.add(
        "r",
        item.reopen(record),
        item.park("r"),
        e.IncompleteDiscarded(*item.where, record, None, 1, None, None),
    )
    await bench.project_one_by_one()
    one_by_one = await bench.contents()
    assert await bench.read.steps.bundle_tallies("r") == [shaped(BundleTally, "each", 5, 0, 0, 0)]
    await bench.place.drop()
    await bench.project()
    assert await bench.contents() == one_by_one
    assert (await bench.read.events.page("r", types=["AttemptFailed"]))["items"][0].body.error.code == "\0"


async def test_a_step_that_was_done_over_with_a_corrected_item_has_its_new_output(bench):
    step = StepEvents(1)
    bench.add(
        "r", started(), step.begin(), step.succeed(), e.OutputRecomputed(*step.where, NULL, Inline("2"))
    )
    await bench.project()
    shown = await bench.read.steps.get("r", 1)
    assert (shown.state, shown.port, shown.output) == ("succeeded", "out", Inline("2"))
