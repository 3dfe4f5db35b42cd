"""Finds the recorded answer to a request, or says why there is none.

1. An answer is used once, and only for the request that it was given to.
2. It is looked for at the step's own place, and then among the node's other bundles, whose order may change.
3. A retry is never answered from after a resume, when someone may have mended the far side.
4. Only if the caller assumes so does a changed request get the answer that the old one got.
"""

from collections import defaultdict, deque
from dataclasses import dataclass

from ...core.attempts import Fail, TimedOut
from ...core.run.state import Step
from .comparison import Place, Request
from .recording import Answer, Recording

# These come from where the engine ran, so evaluating the config again does not bring them back.
_OF_THE_ENGINE = (
    "SECRET_MISSING",
    "SECRET_CHANGED",
    "SECRET_TOO_SHORT",
    "SECRET_UNREADABLE",
    "PUBLIC_URL_MISSING",
    "UNKNOWN_NODE",
    "NODE_VERSION",
    "UNKNOWN_CONNECTION",
)
_NEVER_SENT = ("BAD_CONFIG", "BAD_IDEMPOTENCY_KEY")


@dataclass(frozen=True, slots=True)
class Match:
    """`instead` is the recorded attempt whose request has changed."""

    answer: Answer | None = None
    instead: Answer | None = None
    why: str = ""


def _code(answer: Answer) -> str | None:
    return answer.outcome.error.code if isinstance(answer.outcome, Fail) else None


class Answers:
    def __init__(self, recording: Recording) -> None:
        self._by_place = recording.answers
        self._unused = {place: deque(answers) for place, answers in recording.answers.items()}
        self._by_request: dict[Place, dict[bytes, deque[Answer]]] = {}

    def next_at(self, place: Place) -> Answer | None:
        """The first attempt at this place that has not been used."""
        unused = self._unused.get(place)
        while unused and unused[0].used:
            unused.popleft()
        return unused[0] if unused else None

    def find(self, place: Place, step: Step, request: Request) -> Match:
        following = self.next_at(place)
        if following and _code(following) in _OF_THE_ENGINE and _is_set_up_alike(following, step):
            return Match(following)
        same = self._same_here(place, step, request)
        if same is None and not any(_same(each, request) for each in self._by_place.get(place, ())):
            same = self._same_elsewhere(place, request)
        if same is not None and not (step.tally.tries and same.resumed):
            if isinstance(same.outcome, TimedOut) and step.next_action.timeout_seconds > same.timeout_seconds:
                return Match(why=f"the recorded attempt was given up after {same.timeout_seconds:g} s")
            return Match(same)
        unused = (each for each in self._unused.get(place, ()) if not each.used)
        sent = next((each for each in unused if each.request.config and _code(each) not in _NEVER_SENT), None)
        if same is None and sent is not None and not (step.tally.tries and sent.resumed):
            return Match(instead=sent, why="the recorded run sent another request")
        if place.question:
            return Match(why="the recorded run did not ask this at this point")
        if step.attempts.count:
            return Match(why=f"the recorded run made no attempt {step.attempts.count + 1} at this point")
        if former := self._sent_by_another(place, request):
            return Match(why=f"this request was sent by '{former}', and a node is known by its id")
        return Match(why="the recorded run never sent this request")

    def _sent_by_another(self, place: Place, request: Request) -> str | None:
        """As when a node has been renamed."""
        for other in self._by_place:
            following = self.next_at(other) if other.node != place.node and other[1:] == place[1:] else None
            if following and _same(following, request):
                return other.node
        return None

    def _same_here(self, place: Place, step: Step, request: Request) -> Answer | None:
        same = (each for each in self._unused.get(place, ()) if not each.used and _same(each, request))
        first = next(same, None)
        if first is None or first.opens_set or step.tally.tries:
            return first
        # The replay gave up sooner than the run did. The retries that it left out answer nothing.
        passed = [first]
        for answer in same:
            if answer.opens_set:
                for each in passed:
                    each.used = True
                return answer
            passed.append(answer)
        return first

    def _same_elsewhere(self, place: Place, request: Request) -> Answer | None:
        if not place.bundle:
            return None
        node = place._replace(bundle=())
        if node not in self._by_request:
            by_request = self._by_request[node] = defaultdict(deque)
            for other, answers in self._by_place.items():
                if other._replace(bundle=()) == node:
                    for answer in answers:
                        by_request[answer.request.fingerprint].append(answer)
        found = self._by_request[node].get(request.fingerprint)
        while found and found[0].used:
            found.popleft()
        return found[0] if found else None


def _is_set_up_alike(recorded: Answer, step: Step) -> bool:
    was, now = recorded.action, step.next_action
    if step.question and was.reconcile:
        was = was.reconcile.action
    return (was.config, was.connection) == (now.config, now.connection)


def _same(answer: Answer, request: Request) -> bool:
    recorded = answer.request
    return recorded == request or (
        recorded.memo == request.memo and recorded.fingerprint == request.fingerprint
    )
