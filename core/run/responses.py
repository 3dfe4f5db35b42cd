"""A run has one response: the first. A caller may have seen it, so no rollback or resume takes it back."""

from .. import events as e
from ..attempts import Emit, Respond
from .decider import Decider
from .state import Step


def respond(decider: Decider, step: Step, outcome: Respond) -> Emit:
    """How the step ends, whether or not its response counts."""
    if not decider.run.responded:
        decider.record(e.Responded(*step.where, outcome.response))
    return Emit(decider.fitted(step.input), step.node.main_port)
