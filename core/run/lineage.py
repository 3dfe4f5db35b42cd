"""Which steps led to which."""

from collections.abc import Iterable

from .state import Loop, Run, Step


class Lineage:
    """The steps that led to some given ones. What follows a loop's `done` follows all of its bundles."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps: set[Step] = set()
        self.loops: set[Loop] = set()
        pending = [step for step in steps if step.phase == "main"]
        while pending:
            step = pending.pop()
            for cause in step.arrivals or ([step.cause] if step.cause else []):
                if cause.loop is not None and cause.frame is step.frame:
                    self.loops.add(cause.loop)
                if cause not in self.steps:
                    self.steps.add(cause)
                    pending.append(cause)
            if step.arrivals and step.frame.loop is not None:
                pending.append(step.frame.loop.step)

    @classmethod
    def of_open_steps(cls, run: Run) -> "Lineage":
        return cls((*run.records.values(), *run.open.values()))

    def __contains__(self, step: Step) -> bool:
        if step in self.steps:
            return True
        return bool(self.loops) and any(frame.loop in self.loops for frame in step.frame.outwards())
