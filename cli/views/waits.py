"""What a run waits for, in a few lines however many of its steps are held or turned away."""

from collections import Counter
from dataclasses import dataclass, field

from ...core.clock import SECOND, Instant, after
from ...core.far_sides.pace import RECOVERY_SECONDS
from ...operations.answers.events import Event
from ...operations.wording.narration import Sentence, counted, duration, far_side_name
from ...operations.wording.phrases import instant

HOLDS = frozenset({"StepHeld", "StepReleased"})

Line = tuple[str, Sentence]
"""A time and what happened then."""


@dataclass(slots=True)
class _Spell:
    """A time in which steps of the run are held at one far side, for one reason."""

    first: Event
    last: Event
    steps: set[int] = field(default_factory=set)
    gone_on: int = 0

    @property
    def place(self) -> str:
        return far_side_name(self.first["farSide"], self.first["connection"])

    def beginning(self) -> Line:
        why = "is unavailable. It goes on by itself when that is back"
        if self.first["why"] == "maintenance":
            why = "an operator has put on hold. It goes on after `mulligan release`"
        return self.first["at"], Sentence(f"The run waits for {self.place}, which {why}.", "warn")

    def status(self) -> str:
        text = f"{counted(len(self.steps), 'step')} held for {self.place} since {self.first['at'][11:19]}"
        return f"{text}, {self.gone_on:,} gone on" if self.gone_on else text

    def ending(self) -> Line:
        lasted = duration((instant(self.last["at"]) - instant(self.first["at"])) / SECOND)
        if self.last["why"] == "gave-up":
            text = f"The run gives up on {self.place} after {lasted}, as steps may wait no longer."
            return self.last["at"], Sentence(text, "bad")
        return self.last["at"], Sentence(f"The run waits for {self.place} no more, after {lasted}.")


class Waits:
    def __init__(self) -> None:
        self._spells: dict[tuple[str, str], _Spell] = {}
        self._spell_of: dict[int, _Spell] = {}
        # These three by node:
        self._unavailable: set[str] = set()
        self._refusals: Counter[str] = Counter()
        self._refused_until: dict[str, str] = {}

    def is_news_of_outage(self, event: Event) -> bool:
        """Of an excused failure: whether it is its node's first, which tells how the far side fails."""
        is_first = event["excuse"] == "outage" and event["node"] not in self._unavailable
        if is_first:
            self._unavailable.add(event["node"])
        return is_first

    def hear_of_hold(self, event: Event) -> list[Line]:
        if spell := self._spell_of.pop(event["step"], None):
            spell.steps.discard(event["step"])
            spell.last = event
            spell.gone_on += event["why"] == "goes-on"
        if event["type"] == "StepReleased":
            return []
        key = event["farSide"], event["why"]
        is_new = key not in self._spells
        spell = self._spell_of[event["step"]] = self._spells.setdefault(key, _Spell(event, event))
        spell.steps.add(event["step"])
        return [spell.beginning()] if is_new else []

    def hear_of_rate_limit(self, event: Event) -> list[Line]:
        node = event["node"]
        self._refusals[node] += 1
        self._refused_until[node] = max(event["dueAt"], self._refused_until.get(node, ""))
        if self._refusals[node] > 1:
            return []
        text = f"The run waits for the far side of {node}, which is limiting the rate."
        return [(event["at"], Sentence(f"{text} Refusals use up no attempt, and are only counted.", "warn"))]

    def beginnings(self) -> list[Line]:
        return [spell.beginning() for spell in self._spells.values()]

    def close(self, before: Instant | None = None) -> list[Line]:
        """End the spells in which no step is held any more, or none has been since `before`."""
        over = [
            key
            for key, spell in self._spells.items()
            if not spell.steps and (before is None or instant(spell.last["at"]) < before)
        ]
        ended = [self._spells.pop(key) for key in over]
        # Steps that are now held for another reason still wait.
        return [spell.ending() for spell in ended if spell.last["type"] == "StepReleased"]

    def status(self, now: Instant) -> list[str]:
        texts = [spell.status() for spell in self._spells.values() if spell.steps]
        for node, until in self._refused_until.items():
            if now < after(instant(until), RECOVERY_SECONDS):
                wait = f", waiting until {until[11:19]}" if after(now, 1) < instant(until) else ""
                texts.append(f"{node} is rate-limited: {counted(self._refusals[node], 'refusal')}{wait}")
        return texts
