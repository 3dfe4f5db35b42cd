"""A wait ends exactly once, by one signal or by its timeout."""

from mulligan.core import events as e
from mulligan.core.values import Fields
from tests.core.judges import name_of


def waits_end_once(log):
    for run in {event.stream: None for event in log.of(e.SignalAwaited | e.SignalReceived)}:
        yield from _waits_of(log, run)


def _waits_of(log, run):
    waiting, untaken, maybe_lapsed = {}, {}, set()
    for event in log.streams[run]:
        body = event.body
        if isinstance(body, e.SignalAwaited):
            waiting[body.step] = body
        elif isinstance(body, e.SignalReceived):
            address = body.signal, body.bundle
            if address in untaken.keys() - maybe_lapsed:
                yield f"{name_of(event)} accepts a second signal for one wait"
            if any((w.signal, w.bundle) == address and w.due_at <= event.at for w in waiting.values()):
                yield f"{name_of(event)} accepts a signal after its time"
            untaken[address] = body
            maybe_lapsed.discard(address)
        elif isinstance(body, e.StepReopened) and body.restart:
            maybe_lapsed.update(untaken)
        elif isinstance(body, e.AttemptSucceeded) and log.node(event).signal and body.phase == "main":
            if (wait := waiting.pop(body.step, None)) is None:
                yield f"{name_of(event)} ends a wait that is not open"
                continue
            address = wait.signal, wait.bundle
            signal = untaken.pop(address, None)
            if body.port != "timeout":
                if not _emits(body, signal):
                    yield f"{name_of(event)} leaves by {body.port}, which no signal has asked for"
            elif event.at < wait.due_at or (signal and address not in maybe_lapsed):
                yield f"{name_of(event)} times out too soon, or although its signal has come"
        elif isinstance(body, e.AttemptEnded):
            waiting.pop(body.step, None)
        elif isinstance(body, e.RunFinished) and waiting:
            yield f"{name_of(event)} ends the run while a step waits"


def _emits(ending, signal):
    if signal is None or ending.port != (signal.choice or "out"):
        return False
    output = ending.output
    return (
        output.fields["data"] == signal.data
        if isinstance(output, Fields)
        else signal.data.json in output.json
    )
