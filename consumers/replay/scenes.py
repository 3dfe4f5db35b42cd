"""All that one step's expressions can see."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ...core import events as e
from ...core.attempts import Task
from ...core.run.state import Run, Step
from ...core.run.tasks import task_for, view_of
from ...core.values import Value, element, length
from ...log.interface import Payloads
from ...projections.steps import bundle_text
from .upstream import Need, Subject


class UnknownError(Exception):
    """A value cannot be known. The message says why, as a sentence."""


@dataclass(frozen=True, slots=True)
class Scene:
    """`fate` is what became of its bundle in the recorded run, such as "failed"."""

    task: Task
    payloads: Payloads
    bundle: str | None = None
    fate: str | None = None
    response: Value | None = None

    @classmethod
    def of(cls, run: Run, step: Step, payloads: Payloads) -> "Scene":
        """As the step begins an attempt. It holds on to nothing of the run."""
        frame, task = step.frame, task_for(run, step)
        task = replace(task, outputs=view_of(step).nodes, label=None, question=None)
        return cls(task, payloads, (frame.label or bundle_text(frame.bundle)) if frame.bundle else None)

    @property
    def where(self) -> str | None:
        if self.bundle is None:
            return self.fate and f"the step that {self.fate}"
        return f"bundle {self.bundle}" + (f", which {self.fate}" if self.fate else "")

    def after(self, events: Iterable[e.Body], subject: Subject) -> "Scene | None":
        """With what the subject needs of its step's outcome. None if these events of the step lack that."""
        task, need = self.task, subject.need
        if need is None:
            return self
        if (body := outcome_in(events, need)) is None:
            return None
        if isinstance(body, e.ErrorSettled):
            return replace(self, task=replace(task, error=replace(body.error, node=subject.node)))
        if isinstance(body, e.LoopStarted):
            return replace(self, response=element(body.items, 0))
        if isinstance(body, e.QuestionAnswered) and need == "result":
            return replace(self, task=replace(task, result=body.result))
        output: Value = body.output  # type: ignore[attr-defined]
        if need == "response":
            return replace(self, response=output)
        return replace(self, task=replace(task, input=output, outputs={**task.outputs, subject.node: output}))


def outcome_in(events: Iterable[e.Body], need: Need) -> e.Body | None:
    """The last of a step's events that tells it."""
    return next((body for body in reversed(list(events)) if _tells(body, need)), None)


def _tells(body: e.Body, need: Need) -> bool:
    if need == "error":
        return isinstance(body, e.ErrorSettled)
    if need == "result":
        return isinstance(body, e.QuestionAnswered)
    if isinstance(body, e.LoopStarted):  # a page is the one element of such a loop
        return need == "response" and length(body.items) == 1
    kinds = (
        e.AttemptSucceeded | e.QuestionAnswered | e.LoopFinished if need == "output" else e.AttemptSucceeded
    )
    return isinstance(body, kinds) and getattr(body, "output", None) is not None
