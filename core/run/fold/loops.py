"""Events of loops and merges."""

import heapq

from ... import events as e
from ...plan import DONE, ITEM
from ...values import batch, element
from .. import tree
from ..resume import given_up
from ..state import Frame, Loop, Run, Step
from .registry import step_event


@step_event(e.LoopStarted)
def _loop_started(run: Run, step: Step, body: e.LoopStarted, event: e.Event) -> None:
    if step.loop is None:
        frame = step.frame
        copies = 1 + sum(other.step.node.id == step.node.id for other in frame.loops)
        step.loop = Loop(step, body, copies * (frame.loop.copies if frame.loop else 1))
        frame.loops += (step.loop,)
    loop = step.loop
    loop.page, loop.first, loop.total = body, loop.total, loop.total + body.bundles
    step.attempts.memo = body.memo


@step_event(e.BundleStarted)
def _bundle_started(run: Run, step: Step, body: e.BundleStarted, event: e.Event) -> None:
    loop = step.loop
    assert loop is not None
    loop.running += 1
    if body.index < loop.cursor:
        heapq.heappop(loop.queue)
        frame = loop.frames[body.index]
        frame.state = "running"
        run.touched += [*frame.open.values(), *(inner.step for inner in frame.loops)]
    else:
        loop.cursor += 1
        position, size = body.index - loop.first, loop.page.batch_size
        items = loop.page.items
        item = element(items, position) if size is None else batch(items, position * size, size)
        frame = loop.frames[body.index] = Frame((*step.frame.bundle, body.index), loop, item)
        for target in step.node.edges.get(ITEM, ()):
            tree.arrive(run, frame, run.plan.nodes[target], item, step, step.origin)
    run.touched.append(frame)


@step_event(e.BundleFinished)
def _bundle_finished(run: Run, step: Step, body: e.BundleFinished, event: e.Event) -> None:
    loop = step.loop
    assert loop is not None
    frame = loop.frames[body.index]
    frame.state, frame.status = "ended", body.status
    loop.running -= 1
    loop.tally[body.status] += 1
    if body.previous is not None:
        loop.tally[body.previous] -= 1
        loop.results.pop(body.index, None)
    if loop.page.collect in frame.outputs and not given_up.has_no_result(run, frame):
        loop.results[body.index] = frame.outputs[loop.page.collect]
    tree.free_if_done(run, frame)
    run.touched += (step, step.frame)


@step_event(e.PageRequested)
def _page_requested(run: Run, step: Step, body: e.PageRequested, event: e.Event) -> None:
    step.attempts.begin_set()


@step_event(e.LoopFinished)
def _loop_finished(run: Run, step: Step, body: e.LoopFinished, event: e.Event) -> None:
    assert step.loop is not None
    for index in given_up.lost_results(step.loop):
        del step.loop.results[index]
    tree.emit(run, step, DONE, body.output)


@step_event(e.MergeReleased)
def _merge_released(run: Run, step: Step, body: e.MergeReleased, event: e.Event) -> None:
    step.input = tree.gathered(step)
