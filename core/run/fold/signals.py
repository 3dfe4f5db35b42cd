"""Events of signals, and what a resume means for them."""

from ... import events as e
from ...graph import follows, ports_of
from ..state import Run, Step
from .registry import run_event


@run_event(e.SignalReceived)
def _signal_received(run: Run, body: e.SignalReceived, event: e.Event) -> None:
    run.signals.kept[body.signal, body.bundle] = body


def lapse_after(run: Run, step: Step) -> None:
    """The step runs again, so no answer to what it did before may count."""
    ahead, kept = follows(run.plan, ports_of(run.plan, [step.node.id])), run.signals.kept
    for node in (run.plan.nodes[name] for name in sorted(ahead)):
        if node.signal is not None:
            shared = sum(one == other for one, other in zip(node.loops, step.node.loops, strict=False))
            name, bundle = node.signal, step.frame.bundle[:shared]
            for address in [each for each in kept if (each[0], each[1][:shared]) == (name, bundle)]:
                del kept[address]
            run.signals.end((name, bundle), run.seq)
