"""Whether a run would have ended better or worse under a draft, as far as its trial can tell."""

from dataclasses import dataclass
from typing import Any, Literal

from ...core.events import RunStatus
from ...operations.replay.differences import Difference
from ...operations.replay.trials import Trial
from ...operations.runs.lists import Run
from ...operations.wording.narration import counted

Kind = Literal["worse", "better", "changed", "unknown", "same"]

_HARM = {"succeeded": 0, "warning": 1, "failed": 2}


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
            return "same" if was == status else "worse" if was == "succeeded" else "changed"
        if was == status == "failed":
            return "same" if self._fails_alike(trial) else "changed"
        before = _HARM[was], run["incomplete"], len(trial["recordedPasses"]), run["handledErrors"]
        after = _HARM[status], trial["incomplete"], len(trial["passes"]), trial["handledErrors"]
        if before != after:
            return "better" if after < before else "worse"
        listed = trial["differences"]
        return "same" if sum(map(_ends_alike, listed)) == trial["differenceCount"] else "changed"

    def _fails_alike(self, trial: Trial) -> bool:
        was, now = self.run["reason"], trial["stopped"]["reason"] if trial["stopped"] else trial["reason"]
        return bool(was and now and (was["node"], was["code"]) == (now["node"], now["code"]))

    @property
    def mended(self) -> list[str]:
        """The nodes at which a step failed or parked, and would not now."""
        return list(
            dict.fromkeys(
                each["node"]
                for each in (self.trial["differences"] if self.trial else ())
                if each["kind"] == "ending"
                and _is_stuck(each["recorded"])
                and not _is_stuck(each["replayed"])
            )
        )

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


def _is_stuck(ending: dict[str, Any] | None) -> bool:
    return ending is not None and ending["state"] in ("failed", "parked")


def _ends_alike(difference: Difference) -> bool:
    """Whether only a step's request differs, or its attempts, or the wording of its error."""
    slight = ("attempts", "error.message", "error.attempts", "error.details")
    if difference["kind"] == "ending":
        return all(path.startswith(slight) for path in difference["changed"])
    return difference["kind"] == "request"


def headline(verdicts: list[Verdict]) -> str:
    kinds = [each.kind for each in verdicts]
    ways = {"worse": "worse", "better": "better", "changed": "with other steps or results"}
    parts = ", ".join(f"{kinds.count(kind):,} {way}" for kind, way in ways.items() if kind in kinds)
    otherwise, same, unknown = (
        sum(kind in ways for kind in kinds),
        kinds.count("same"),
        kinds.count("unknown"),
    )
    return (
        f"Of {counted(len(kinds), 'run')}, {otherwise or 'none'} would have ended otherwise"
        f"{f' ({parts})' if parts else ''}, {same or 'none'} the same, and "
        f"{f'{unknown} cannot be known' if unknown else 'none is in doubt'}."
    )
