"""The moves on a run's tree of frames and steps that events share. Each keeps the counts and indexes true."""

import heapq

from ..plan import Node
from ..values import Fields, Value
from .state import CLOSED, IN_FLIGHT, Entry, Frame, Origin, Run, Step, StepStatus


def set_status(run: Run, step: Step, status: StepStatus) -> None:
    if status in IN_FLIGHT:
        run.in_flight += 1
        run.calling += status == "calling" and step.phase == "main"
    if step.status in IN_FLIGHT:
        run.in_flight -= 1
        run.calling -= step.status == "calling" and step.phase == "main"
    step.status = status
    step.ticket += 1
    siblings = step.frame.open if step.phase == "main" else run.settling
    if status in CLOSED:
        run.open.pop(step.id, None)
        siblings.pop(step.id, None)
        return
    siblings[step.id] = step
    if status == "parked":
        run.open.pop(step.id, None)
    else:
        run.open[step.id] = step
        run.touched.append(step)


def add_step(run: Run, step: Step) -> Step:
    run.last_step = step.id
    run.steps[step.id] = step
    if step.phase == "main":
        step.frame.steps[step.id] = step
        run.reached.add(step.node.id)
    set_status(run, step, step.status)
    return step


def arrive(
    run: Run, frame: Frame, node: Node, value: Value, cause: Step | None, origin: Origin | None
) -> None:
    """A value comes in by an edge: a new step, or one more arrival at a merge."""
    if not node.is_merge:
        step = add_step(run, Step(run.last_step + 1, node, frame, value, cause, origin))
    elif node.id in frame.given_up:
        return
    else:
        step = _gathering(run, frame, node, origin)
        if cause is not None and step.arrivals is not None:
            step.arrivals[cause] = value
    if cause is not None and cause.frame is frame:
        cause.children.append(step)


def _gathering(run: Run, frame: Frame, node: Node, origin: Origin | None) -> Step:
    for merge in frame.merges:
        if merge.node.id == node.id and merge.status == "gathering":
            return merge
    origin = origin if node.on_route else None
    merge = Step(run.last_step + 1, node, frame, Fields({}), None, origin, status="gathering", arrivals={})
    frame.merges += (merge,)
    return add_step(run, merge)


def gathered(merge: Step) -> Value:
    return Fields({source.node.id: value for source, value in (merge.arrivals or {}).items()})


def send(run: Run, step: Step, port: str, value: Value, origin: Origin | None) -> None:
    for target in step.node.edges.get(port, ()):
        arrive(run, step.frame, run.plan.nodes[target], value, step, origin)
    run.touched.append(step.frame)


def emit(run: Run, step: Step, status: StepStatus, port: str, output: Value) -> None:
    set_status(run, step, status)
    step.output = step.frame.outputs[step.node.id] = output
    if status == "succeeded" and (step.node.undo or step.node.confirm):
        _enter(run, step, output)
    step.config = None
    send(run, step, port, output, step.origin)


def _enter(run: Run, step: Step, output: Value) -> None:
    """Work that was only done over takes the place of its first entry, so that it is settled once."""
    config = step.config if step.key is None and step.node.action.repeatable else None
    entry = step.entry = Entry(step, run.plan, output, step.key, config)
    run.ledger[entry] = None
    pin(run, step.frame, 1)
    for earlier in run.superseded.get((step.node.id, step.frame.bundle), ()):
        if not earlier.taken and earlier.repeated_by(entry):
            release(run, earlier)
            return


def set_spent(run: Run, step: Step, spent: bool) -> None:
    if step.phase == "main" and not step.node.on_route and spent != step.spent:
        run.spent[step.node.id] += 1 if spent else -1
    step.spent = spent


def set_recorded(run: Run, step: Step, recorded: bool) -> None:
    if step.recorded == recorded:
        return
    step.recorded = recorded
    if recorded:
        run.records[step.id] = step
    else:
        del run.records[step.id]
    if step.phase == "main":
        others = tuple(other for other in step.frame.recorded if other is not step)
        step.frame.recorded = (*others, step) if recorded else others
        for frame in step.frame.outwards():
            frame.records += 1 if recorded else -1


def pin(run: Run, frame: Frame, change: int) -> None:
    for enclosing in frame.outwards():
        enclosing.pins += change
        if change < 0:
            free_if_done(run, enclosing)


def release(run: Run, entry: Entry) -> None:
    """The entry has been settled, or needs no settling."""
    del run.ledger[entry]
    place = entry.step.node.id, entry.step.frame.bundle
    if others := [other for other in run.superseded.pop(place, ()) if other is not entry]:
        run.superseded[place] = others
    pin(run, entry.step.frame, -1)


def free_if_done(run: Run, frame: Frame) -> None:
    loop = frame.loop
    if loop is None or frame.state != "ended" or frame.pins or frame.records or run.keeps_bundles:
        return
    if loop.frames.get(frame.bundle[-1]) is not frame:
        return
    del loop.frames[frame.bundle[-1]]
    for inner in frame.inwards():
        for step in inner.steps.values():
            del run.steps[step.id]
            loop.freed_handled += step.handled + (step.loop.freed_handled if step.loop else 0)
            if step.spent:
                loop.freed_spent.add(step.node.id)
            elif step.attempts and not step.overruled and step.node.action.repeatable:
                loop.freed_repeatable.add((step.node.id, step.revision))
            if step.loop:
                loop.freed_spent |= step.loop.freed_spent
                loop.freed_repeatable |= step.loop.freed_repeatable
            step.children.clear()
        inner.steps.clear()


def take_up(run: Run, frame: Frame) -> None:
    """Something in the frame can move again, so it and those around it queue for a turn in their loops."""
    for enclosing in frame.outwards():
        if enclosing.loop is None or enclosing.state != "ended":
            run.touched.append(enclosing)
            return
        enclosing.state = "queued"
        heapq.heappush(enclosing.loop.queue, enclosing.bundle[-1])
        run.touched.append(enclosing.loop.step)


def drop(run: Run, step: Step) -> None:
    """Forget a step. Work of its that can still be undone stays in the ledger."""
    frame = step.frame
    if step.unknown:
        run.dropped_in_doubt.add((step.node.id, frame.bundle))
    set_status(run, step, "dropped")
    del run.steps[step.id], frame.steps[step.id]
    run.reopening.pop(step.id, None)
    forget_result(run, step)
    if step.node.is_merge:
        frame.merges = tuple(merge for merge in frame.merges if merge is not step)
    if step.loop is not None:
        frame.loops = tuple(loop for loop in frame.loops if loop is not step.loop)


def forget_result(run: Run, step: Step) -> None:
    """The step's last result no longer stands."""
    step.children = []
    if (entry := step.entry) is not None and entry in run.ledger and not entry.taken:
        if entry.node.undo:
            run.superseded.setdefault((step.node.id, step.frame.bundle), []).append(entry)
        else:
            release(run, entry)
    step.entry = step.route = None
    step.handled = 0
    if step.undone:
        step.undone = False
        pin(run, step.frame, -1)
    if step.output is not None:
        step.output = None
        name, frame = step.node.id, step.frame
        frame.outputs.pop(name, None)
        for twin in frame.steps.values():
            if twin.node.id == name and twin.output is not None:
                frame.outputs[name] = twin.output
