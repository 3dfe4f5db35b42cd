"""What an engine knows of a partition's attempts after a failed commit, until it has the partition again."""

from collections.abc import Iterable

from ...core.run.state import Run
from ...core.run.step_state import RUNNING
from .streams import Attempt


class DetachedAttempts:
    """Attempts that have ended, that are still at work, or that were never sent."""

    def __init__(self) -> None:
        self._by_run: dict[str, dict[Attempt, None]] = {}

    def keep(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            self._by_run.setdefault(attempt.stream.id, {})[attempt] = None

    def take(self, run: Run) -> list[Attempt]:
        """Those that are open in the log. Another engine may have ended one, or started its like."""
        found = []
        for attempt in self._by_run.pop(run.id, ()):
            step = run.steps.get(attempt.step)
            running = step.attempts if step and step.state is RUNNING else None
            is_same = running and attempt.start == (running.count, running.began_at, running.writer)
            if is_same and attempt.accounted_for:
                found.append(attempt)
            else:
                attempt.stop()
        return found

    def stop(self) -> None:
        """The partition is another's, so no cancel would reach them. What has ended is still known."""
        for attempts in self._by_run.values():
            for attempt in attempts:
                attempt.stop()

    def forget(self) -> None:
        self.stop()
        self._by_run.clear()
