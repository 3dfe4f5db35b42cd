"""The moves on a run's tree of frames and steps that events share. Each keeps the counts and indexes true."""

from ..plan import Node
from ..values import Fields, Value
from .state import Entry, Frame, Origin, Run, Step
from .step_state import SUCCEEDED, WAITING, Closed, Held, InFlight, Parked, Record, StepState


def move(run: Run, step: Step, state: StepState) -> None:
    was, step.state = step.state, state
    step.ticket += 1
    is_main = step.phase == "main"
    if type(was) is InFlight:
        run.in_flight -= 1
        run.calling -= was.awaits == "child" and is_main
        if was.awaits == "signal":
            run.signals.end((step.node.signal or "", step.frame.bundle), run.seq)
    if type(state) is InFlight:
        run.in_flight += 1
        run.calling += state.awaits == "child" and is_main
    siblings = step.frame.open if is_main else run.ledger.settling
    if type(state) is Closed:
        step.question = None
        if step.held:
            set_held(run, step, None)
        run.open.pop(step.id, None)
        siblings.pop(step.id, None)
        return
    siblings[step.id] = step
    if type(state) is Parked:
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
    move(run, step, step.state)
    return step


def arrive(
    run: Run, frame: Frame, node: Node, value: Value, cause: Step | None, origin: Origin | None
) -> None:
    """A value comes in by an edge: a new step, or one more arrival at a merge."""
    if not node.is_merge:
        step = add_step(run, Step(run.last_step + 1, node, frame, value, cause, origin))
    elif frame.given_up and node.id in frame.given_up.merges:
        return
    else:
        step = _gathering(run, frame, node, origin)
        if cause is not None and step.arrivals is not None:
            step.arrivals[cause] = value
    if cause is not None and cause.frame is frame:
        cause.children.append(step)


def _gathering(run: Run, frame: Frame, node: Node, origin: Origin | None) -> Step:
    for merge in frame.merges:
        if merge.node.id == node.id and merge.state is WAITING:
            return merge
    origin = origin if node.on_route else None
    merge = Step(run.last_step + 1, node, frame, Fields({}), None, origin, state=WAITING, arrivals={})
    frame.merges += (merge,)
    return add_step(run, merge)


def gathered(merge: Step) -> Value:
    return Fields({source.node.id: value for source, value in (merge.arrivals or {}).items()})


def send(run: Run, step: Step, port: str, value: Value, origin: Origin | None) -> None:
    for target in step.node.edges.get(port, ()):
        arrive(run, step.frame, run.plan.nodes[target], value, step, origin)
    run.touched.append(step.frame)


def emit(run: Run, step: Step, port: str, output: Value) -> None:
    step.output = step.frame.outputs[step.node.id] = output
    if step.state is SUCCEEDED and (step.node.undo or step.node.confirm):
        _enter(run, step, output)
    step.attempts.config = None
    send(run, step, port, output, step.origin)


def _enter(run: Run, step: Step, output: Value) -> None:
    """Work that was only done over takes the place of its first entry, so that it is settled once."""
    config = step.attempts.config if step.effect.key is None and step.node.action.repeatable else None
    entry = step.entry = Entry(step, run.plan, output, step.effect.key, config)
    run.ledger.entries[entry] = None
    step.effect.entries += 1
    pin(run, step.frame, 1)
    for earlier in run.ledger.superseded.get(step.place, ()):
        if not earlier.taken_by and earlier.repeated_by(entry):
            earlier.step.effect.forget_one()
            release(run, earlier)
            return


def set_spent(run: Run, step: Step, spent: bool) -> None:
    if step.phase == "main" and not step.node.on_route and spent != step.effect.spent:
        run.effects.spent[step.node.id] += 1 if spent else -1
    step.effect.spent = spent


def set_held(run: Run, step: Step, held: Held | None) -> None:
    change, step.held = (held is not None) - (step.held is not None), held
    for frame in step.frame.outwards() if change and step.phase == "main" else ():
        if frame.loop is not None:
            frame.loop.held += change
            run.touched.append(frame.loop.step)


def set_record(run: Run, step: Step, record: Record | None) -> None:
    had, step.record = step.record, record
    if (had is None) == (record is None):
        return
    if record:
        run.records[step.id] = step
    else:
        del run.records[step.id]
    if step.phase == "main":
        others = tuple(other for other in step.frame.recorded if other is not step)
        step.frame.recorded = (*others, step) if record else others
        for frame in step.frame.outwards():
            frame.records += 1 if record else -1


def pin(run: Run, frame: Frame, change: int) -> None:
    for enclosing in frame.outwards():
        enclosing.pins += change
        if change < 0:
            free_if_done(run, enclosing)


def pin_for_claim(run: Run, frame: Frame, change: int) -> None:
    for enclosing in frame.outwards():
        enclosing.claims += change
        if change < 0:
            free_if_done(run, enclosing)


def release(run: Run, entry: Entry) -> None:
    """The entry has been settled, or needs no settling."""
    del run.ledger.entries[entry]
    place = entry.step.place
    if others := [other for other in run.ledger.superseded.pop(place, ()) if other is not entry]:
        run.ledger.superseded[place] = others
    pin(run, entry.step.frame, -1)


def free_if_done(run: Run, frame: Frame) -> None:
    loop = frame.loop
    if loop is None or frame.state != "ended" or frame.pins or frame.records or run.keeps_bundles:
        return
    if frame.claims or loop.frames.get(frame.bundle[-1]) is not frame:
        return
    del loop.frames[frame.bundle[-1]]
    freed = loop.freed
    for inner in frame.inwards():
        for step in inner.steps.values():
            del run.steps[step.id]
            freed.handled += step.handled
            if step.effect.spent:
                freed.spent.add(step.node.id)
            elif step.attempts.count and not step.attempts.overruled and step.node.action.repeatable:
                freed.repeatable.add((step.node.id, step.attempts.revision))
            if step.effect.may_stand:
                freed.acted.add(step.node.id)
            if step.claim:
                run.claims.retire(step.claim, inner.loop or loop)
            if step.loop:
                freed.handled += step.loop.freed.handled
                freed.spent |= step.loop.freed.spent
                freed.acted |= step.loop.freed.acted
                freed.repeatable |= step.loop.freed.repeatable
            step.children.clear()
        inner.steps.clear()
