"""Whether a run would have ended better or worse under a draft, as far as its trial can tell."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from ...core.events import RunStatus
from ...operations.replay.differences import Difference
from ...operations.replay.trials import Trial
from ...operations.runs.lists import Run

Kind = Literal["worse", "better", "changed", "unknown", "same"]

_HARM = {"succeeded": 0, "warning": 1, "failed": 2}
_STUCK = "failed", "parked"
_HANDLED = "routed", "ignored", "substituted", "committed"
_SAID: dict[Kind, str] = {
    "worse": "would have ended worse",
    "better": "would have ended better",
    "changed": "would have ended with other steps or results",
    "same": "would have ended the same",
    "unknown": "cannot be known",
}


@dataclass(frozen=True, slots=True)
class Verdict:
    """It has no `trial` if the run is erased or has not ended."""

    run: Run
    trial: Trial | None

    @property
    def status(self) -> RunStatus | None:
        """How it would end. A run that is on its way to fail does so, whatever its undo steps are told."""
        if self.trial is None or (stop := self.trial["stopped"]) is None:
            return self.trial["status"] if self.trial else None
        recorded = self.trial["recordedPasses"]
        may_be_mended = "failed" in recorded[:-1]
        return "failed" if stop["stopping"] == "failed" and not may_be_mended else None

    @property
    def kind(self) -> Kind:
        run, trial, status = self.run, self.trial, self.status
        if trial is None:
            return "unknown"
        if status is None:
            return "worse" if trial["incomplete"] and trial["recordedPasses"] == ["succeeded"] else "unknown"
        if trial["same"]:
            return "same"
        was = trial["recordedStatus"]
        if "cancelled" in (was, status):
            return self._by_steps(trial) if was == status else "worse" if was == "succeeded" else "changed"
        if was == status == "failed":
            return self._by_steps(trial) if self._fails_alike(trial) else "changed"
        before = _HARM[was], run["incomplete"], len(trial["recordedPasses"]), run["handledErrors"]
        after = _HARM[status], trial["incomplete"], len(trial["passes"]), trial["handledErrors"]
        if before != after:
            return "better" if after < before else "worse"
        return self._by_steps(trial)

    def _by_steps(self, trial: Trial) -> Kind:
        """For a run that ends as it did. It may have stopped at an undo, which may be the very fix."""
        if sum(map(_ends_alike, trial["differences"])) != trial["differenceCount"]:
            return "changed"
        return "unknown" if trial["stopped"] else "same"

    def _fails_alike(self, trial: Trial) -> bool:
        was, now = self.run["reason"], trial["stopped"]["reason"] if trial["stopped"] else trial["reason"]
        return bool(was and now and (was["node"], was["code"]) == (now["node"], now["code"]))

    def _steps(self, was: tuple[str, ...], now: tuple[str, ...]) -> list[Difference]:
        return [
            each
            for each in (self.trial["differences"] if self.trial else ())
            if each["kind"] == "ending"
            and (each["recorded"] or {})["state"] in was
            and (each["replayed"] or {})["state"] in now
        ]

    @property
    def mended(self) -> list[Difference]:
        return self._steps(_STUCK, ("succeeded",))

    @property
    def handled(self) -> list[Difference]:
        """The steps that would still fail, but no longer hold up the run."""
        return self._steps(_STUCK, _HANDLED)

    @property
    def broken(self) -> list[Difference]:
        return self._steps(("succeeded",), _STUCK + _HANDLED)

    @property
    def changed_request(self) -> Difference | None:
        """The difference that the trial has stopped at, if the step would now send something else."""
        if not (self.trial and (stop := self.trial["stopped"])) or self.trial["assumedAnswers"]:
            return None
        place = "request", stop["node"], stop["bundle"], stop["phase"], stop["question"]
        for each in self.trial["differences"]:
            if (each["kind"], each["node"], each["bundle"], each["phase"], each["question"]) == place:
                return each
        return None


def _ends_alike(difference: Difference) -> bool:
    """Whether only a step's request differs, or its attempts, or the wording of its error."""
    slight = ("attempts", "error.message", "error.attempts", "error.details")
    if difference["kind"] == "ending":
        return all(path.startswith(slight) for path in difference["changed"])
    return difference["kind"] == "request"


def headline(verdicts: list[Verdict]) -> str:
    """As in: Of 9 runs, 2 would have ended better, 6 the same and 1 cannot be known."""
    counts = Counter(each.kind for each in verdicts)
    if len(counts) == 1:
        [(kind, count)] = counts.items()
        if kind == "unknown":
            runs = "the run" if count == 1 else f"these {count:,} runs"
            return f"How {runs} would have ended cannot be known."
        return f"{'The run' if count == 1 else f'All {count:,} runs'} {_SAID[kind]}."
    parts = [f"{counts[kind]:,} {said}" for kind, said in _SAID.items() if counts[kind]]
    *earlier, last = parts[:1] + [each.replace("would have ended ", "") for each in parts[1:]]
    return f"Of {len(verdicts):,} runs, {', '.join(earlier)} and {last}."
