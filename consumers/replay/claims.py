"""What a recorded run was told of its keys. Other runs are not replayed, so a trial is told the same."""

from collections import defaultdict, deque
from typing import NamedTuple

from ...core import commands as c
from ...core import events as e
from ...runtime.memory.clock import Time


class Told(NamedTuple):
    granted: bool
    time: Time


class ClaimAnswers:
    def __init__(self) -> None:
        self._answers = defaultdict[tuple[str, str, e.ClaimState], deque[Told]](deque)
        self._unanswered: dict[tuple[str, str], e.ClaimState] = {}
        self._told: dict[int, Told] = {}  # by request, as one that is asked again uses up no answer

    def note(self, event: e.Event, body: e.ClaimChanging | e.ClaimAnswered) -> None:
        claim = body.node, body.claimed_key
        overtaken = self._unanswered.pop(claim, None)
        if isinstance(body, e.ClaimAnswered):
            self._answers[*claim, body.to].append(Told(body.granted, (event.at, event.seq)))
            return
        self._unanswered[claim] = body.to
        if overtaken:  # its answer came after this, when the run no longer listened
            self._answers[*claim, overtaken].append(Told(overtaken != "released", (event.at, event.seq)))

    def to(self, request: c.ChangeClaim) -> Told | None:
        """The last answer stands for any further request. None if the run never asked this."""
        answers = self._answers.get((request.node, request.claimed_key, request.to))
        if answers and request.asked_seq not in self._told:
            self._told[request.asked_seq] = answers.popleft() if len(answers) > 1 else answers[0]
        return self._told.get(request.asked_seq)
