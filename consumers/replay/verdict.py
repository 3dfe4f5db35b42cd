"""What a trial finds, and the comparing of its events with the recorded run's."""

from dataclasses import dataclass, field

from ...core import events as e
from ...core.run.state import Run
from .comparison import Difference, Endings, Place, Request, place_of
from .recording import Recording

LISTED = 100
"""The most differences, and the most orders, that are listed."""


@dataclass(frozen=True, slots=True)
class Unanswered:
    place: Place
    attempt: int
    request: Request | None
    why: str


@dataclass(frozen=True, slots=True)
class RepeatedOrder:
    """`refusal` says why the replay did not take it."""

    verb: str
    event: e.Event
    refusal: str | None


@dataclass(slots=True)
class Verdict:
    """`run` is the replay as it ended, or as it stood when it was `unanswered`."""

    run: Run
    statuses: list[e.RunStatus] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    difference_count: int = 0
    assumed: int = 0
    orders: list[RepeatedOrder] = field(default_factory=list)
    unanswered: Unanswered | None = None

    def differ(self, difference: Difference) -> None:
        self.difference_count += 1
        if len(self.differences) < LISTED:
            self.differences.append(difference)

    def repeat(self, order: RepeatedOrder) -> None:
        if len(self.orders) < LISTED:
            self.orders.append(order)


class Judge:
    """Sets each ending of the replay against the next that was recorded at its place, and uses that up."""

    def __init__(self, recording: Recording, verdict: Verdict) -> None:
        self._recorded = recording.endings
        self._verdict = verdict
        self._endings = Endings()
        self._ended_otherwise: set[int] = set()  # steps of the recorded run

    def compare(self, event: e.Event) -> None:
        body = event.body
        if isinstance(body, e.RunFinished):
            self._verdict.statuses.append(body.status)
        elif isinstance(body, e.StepEvent) and (ending := self._endings.of(event)):
            place = place_of(body)
            recorded = self._recorded.get(place)
            if not recorded:
                self._verdict.differ(Difference("added", place, None, ending))
            elif not (was := recorded.popleft()).same_as(ending):
                self._ended_otherwise.add(was.step)
                self._verdict.differ(Difference("ending", place, was, ending))

    def conclude(self) -> None:
        """Once the replay has run to its end, what is left of the recording is what it would not do."""
        left = [(ending, place) for place, rest in self._recorded.items() for ending in rest]
        for ending, place in sorted(left, key=lambda pair: pair[0].seq):
            # That a step which now ends otherwise is not resumed either is no further news.
            if ending.step not in self._ended_otherwise:
                self._ended_otherwise.add(ending.step)
                self._verdict.differ(Difference("removed", place, ending, None))
