"""Events of a step that waits for its far side, or asks it about a write in doubt."""

from dataclasses import replace

from ... import events as e
from .. import tree
from ..state import Run, Step
from ..step_state import Held, Question
from .attempts import succeeded
from .registry import step_event


@step_event(e.StepHeld)
def _held(run: Run, step: Step, body: e.StepHeld, event: e.Event) -> None:
    tree.set_held(run, step, Held(body.far_side, body.why, step.held.since if step.held else event.at))


@step_event(e.StepReleased)
def _released(run: Run, step: Step, body: e.StepReleased, event: e.Event) -> None:
    tree.set_held(run, step, None)


@step_event(e.QuestionScheduled)
def _question_scheduled(run: Run, step: Step, body: e.QuestionScheduled, event: e.Event) -> None:
    step.question = step.question or Question()
    step.question.attempts.excuse(body.excuse, event.at)


@step_event(e.QuestionAsked)
def _question_asked(run: Run, step: Step, body: e.QuestionAsked, event: e.Event) -> None:
    attempts = step.attempts
    attempts.began_at, attempts.writer = event.at, body.writer
    attempts.far_side, attempts.probe = body.far_side, body.probe
    step.tally.tries += 1


@step_event(e.QuestionFailed)
def _question_failed(run: Run, step: Step, body: e.QuestionFailed, event: e.Event) -> None:
    assert step.question is not None
    step.question.error = body.error
    step.question.attempts.losses += body.error.kind == "lost" and body.error.effect == "unknown"


@step_event(e.QuestionAnswered)
def _question_answered(run: Run, step: Step, body: e.QuestionAnswered, event: e.Event) -> None:
    write = step.effect.write
    assert write is not None
    step.question, step.effect.write, step.effect.unknown = None, None, write.was_unknown
    if not write.was_unknown:
        run.effects.doubtful.pop(step.id, None)
    if body.found:
        succeeded(run, step, body.port, body.output)
    else:
        step.error = step.error and replace(step.error, effect="none")
        tree.set_spent(run, step, write.was_spent)
