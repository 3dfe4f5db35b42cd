"""What a run waits for, in a few lines however many of its steps are held or turned away."""

from collections import Counter
from collections.abc import Sequence

from ...core.clock import SECOND, Instant, after, rfc3339
from ...core.far_sides.pace import RECOVERY_SECONDS
from ...operations.answers.events import Event
from ...operations.runs.lists import HeldSteps
from ...operations.runs.queues import Queued, obstacle
from ...operations.runs.steps import Held
from ...operations.wording.narration import Sentence, counted, duration, far_side_name
from ...operations.wording.phrases import instant
from .fields import short

Line = tuple[str, Sentence]
"""A time and what happened then."""


def _place(held: Held) -> str:
    return far_side_name(held["farSide"], held["connection"])


def awaited(held: Held) -> str:
    """The far side, and what is the matter with it."""
    return f"{_place(held)}, which is {'unavailable' if held['why'] == 'outage' else 'on hold'}"


def turn_awaited(queued: Queued) -> str:
    return f"run {short(queued['run'])}, {obstacle(queued)}" if queued["run"] else obstacle(queued)


class Holds:
    """Tells when a run begins to wait for a far side, and when that is over."""

    def __init__(self) -> None:
        self._now: Sequence[HeldSteps] = ()
        self._open: dict[str, tuple[Held, Instant]] = {}  # as it was first seen, and when it last was

    def __bool__(self) -> bool:
        return bool(self._open)

    def see(self, groups: Sequence[HeldSteps], now: Instant, lull_seconds: float) -> list[Line]:
        """A wait is over once no step has been held for `lull_seconds`."""
        self._now, lines = groups, []
        present = {awaited(held): held for held in groups}
        places = set(map(_place, groups))
        for name, (held, seen_at) in list(self._open.items()):
            if name not in present and now >= after(seen_at, lull_seconds):
                del self._open[name]
                if _place(held) not in places:  # or they are now held for the other reason
                    lasted = duration(max(0, seen_at - instant(held["since"])) / SECOND)
                    text = f"No step is held for {_place(held)} any more, after about {lasted}."
                    lines.append((rfc3339(now), Sentence(text)))
        for name, held in present.items():
            if name not in self._open:
                until = (
                    "by itself when that is back" if held["why"] == "outage" else "after `mulligan release`"
                )
                lines.append(
                    (held["since"], Sentence(f"The run waits for {name}. It goes on {until}.", "warn"))
                )
            self._open[name] = self._open.get(name, (held,))[0], now
        return lines

    def status(self) -> list[str]:
        return [f"{counted(held['steps'], 'step')} held for {_place(held)}" for held in self._now]


class Excuses:
    """Counts the failures that far sides have excused, which may be thousands that all say the same."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()  # by node and excuse
        self._refused_until: dict[str, str] = {}  # by node

    def is_first(self, event: Event) -> bool:
        return not self._counts[event["node"], event["excuse"]]

    def count(self, event: Event) -> list[Line]:
        node, is_first = event["node"], self.is_first(event)
        self._counts[node, event["excuse"]] += 1
        if event["excuse"] != "rate-limit":
            return []
        self._refused_until[node] = max(event["dueAt"], self._refused_until.get(node, ""))
        text = (
            f"The run waits for the far side of {node}, which is limiting the rate. "
            "Refusals use up no attempt, and here they are only counted."
        )
        return [(event["at"], Sentence(text, "warn"))] if is_first else []

    def status(self, now: Instant) -> list[str]:
        texts = []
        for node, until in self._refused_until.items():
            if now < after(instant(until), RECOVERY_SECONDS):
                refusals = counted(self._counts[node, "rate-limit"], "refusal")
                wait = f", waiting until {until[11:19]}" if after(now, 1) < instant(until) else ""
                texts.append(f"{node} is rate-limited: {refusals}{wait}")
        return texts
