"""The `replay` command. It only reads, and exits with 0 whatever the replay shows."""

from collections import Counter
from collections.abc import AsyncIterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ...client.filters import RunFilter
from ...core.errors import RefusedError
from ...core.spelling import cut_short
from ...operations.nouns import Operations
from ...operations.replay.differences import Difference
from ...operations.replay.snapshots import RunThen, StepThen
from ...operations.replay.trials import Trial, Unanswered
from ...operations.replay.wording import changed_values, summary_of
from ...operations.wording.narration import counted, describe_failure, narrate, step_name
from ..filters import OnlyRuns
from ..options import Limit
from ..tables import Row, Table, print_fields, print_one, status, value_lines
from ..terminal import Part, json_text, messages, out, print_json, progress, suggest
from ..views.events import told
from ..views.fields import SHORT_ID, moment, short
from ..views.runs import STEPS, step_row

_SHOWN_CHANGES = 8
_VALUE_CHARACTERS = 200


async def replay(
    client: Operations,
    *,
    run: Annotated[
        str | None, Argument(metavar="[RUN]", help="A run's id, or a unique prefix of it.")
    ] = None,
    at: Annotated[int | None, Option(metavar="SEQ", help="The event after which to show the run.")] = None,
    definition: Annotated[
        str | None, Option("--with", metavar="FILE", help="Try this definition on the recorded answers.")
    ] = None,
    assume_same_answers: Annotated[
        bool, Option("--assume-same-answers", help="Give a changed request the answer that the old one got.")
    ] = False,
    only: OnlyRuns,
    limit: Limit = None,
) -> None:
    """Show a run as of one of its events, or what would have differed under another definition.

    With --with and no RUN, it tries the definition on every run of its workflow that the filters match.
    A replay sends nothing, needs no secret and changes nothing.
    """
    if run is not None and (only != RunFilter() or limit):
        raise RefusedError("Give either a run, or filters.")
    if definition is None and (run is None or assume_same_answers):
        raise RefusedError("Name a definition with --with FILE" + (", or a run." if run is None else "."))
    if definition is not None and at is not None:
        raise RefusedError("--with replays a whole run, so it cannot go with --at.")
    if definition is None:
        print_one(await client.replay.at(run or "", at), _print_then)
    elif run is not None:
        trial = await client.replay.trial(run, Path(definition), assume_same_answers=assume_same_answers)
        print_one(trial, _print_trial)
    else:
        trials = client.replay.trials(
            Path(definition), only, limit=limit, assume_same_answers=assume_same_answers
        )
        await _print_trials(trials)


def _print_then(then: RunThen) -> None:
    counts = (
        f"{each['node']}: {each['succeeded']:,} succeeded, {each['failed']:,} failed and "
        f"{each['parked']:,} parked of {each['total']:,}"
        for each in then["bundles"]
    )
    print_fields(
        [
            ("Run", then["id"]),
            ("Workflow", f"{then['workflow']}, revision {short(then['revision'])}"),
            ("Event", f"{then['seq']:,} of {then['lastSeq']:,}, at {moment(then['at'])}"),
            ("", told(narrate(then["event"]))),
            ("Status", status(then["status"])),
            ("Reason", (describe_failure(dict(then["reason"])), "red") if then["reason"] else None),
            ("Handled errors", f"{then['handledErrors']:,}" if then["handledErrors"] else None),
            ("Incomplete", f"{then['incomplete']:,}" if then["incomplete"] else None),
            ("Pass", str(then["passes"]) if then["passes"] > 1 else None),
            ("Bundles", [*counts]),
            ("Outputs", value_lines(then["outputs"]) if then["outputs"] else None),
        ]
    )
    out.line()
    Table(*STEPS.headers).print(map(_step_row, then["steps"]))
    if left_out := then["stepsLeftOut"]:
        messages.line((f"{left_out:,} more steps are left out; --json counts them by node.", "dim"))


def _step_row(step: StepThen) -> Row:
    return step_row(
        {**step, "label": None, "child": None, "startedAt": "", "finishedAt": None, "changes": []}
    )


def _print_trial(trial: Trial) -> None:
    orders = (
        f"{each['order']} by {each['actor']} (event {each['seq']}) "
        + (f"does not apply: {each['refusal']}" if each["refusal"] else "is repeated")
        for each in trial["orders"]
    )
    assumed = f"{counted(trial['assumedAnswers'], 'changed request')} got the old request's answer"
    print_fields(
        [
            ("Run", trial["id"]),
            ("Was", ", then ".join(trial["recordedPasses"])),
            ("Would be", _outcome(trial)),
            ("Reason", (describe_failure(dict(trial["reason"])), "red") if trial["reason"] else None),
            ("Orders", [*orders]),
            ("Assumed", (assumed, "yellow") if trial["assumedAnswers"] else None),
        ]
    )
    out.line()
    if trial["same"]:
        out.line("Nothing would differ.")
    for difference in trial["differences"]:
        out.lines([[(_place(difference), "bold"), f" {summary_of(difference)}"], *_changes(difference)])
    if more := trial["differenceCount"] - len(trial["differences"]):
        out.line(f"… and {counted(more, 'more difference')}.")
    if stop := trial["stopped"]:
        _print_stop(trial, stop)


def _print_stop(trial: Trial, stop: Unanswered) -> None:
    attempt = "the question about " * stop["question"] + f"attempt {stop['attempt']} of {_place(stop)}"
    out.line(("Stopped", "bold yellow"), f" at {attempt}, which has no recorded answer: {stop['why']}.")
    last = trial["differences"][-1] if trial["differences"] else None
    changed = last and last["kind"] == "request" and _place(last) == _place(stop)
    may_assume = changed and not trial["assumedAnswers"]
    if stop["request"] and not may_assume:
        out.lines(["  ", line] for line in value_lines(stop["request"]["config"]))
    errors = counted(trial["handledErrors"], "handled error")
    records = counted(trial["incomplete"], "incomplete execution")
    out.line("At that point the run is ", status(stop["status"]), f", with {errors} and {records}.")
    if stop["stopping"]:
        reason = f": {describe_failure(dict(stop['reason']))}" if stop["reason"] else ""
        out.line("It is already on its way to end as ", status(stop["stopping"]), f"{reason}.")
    if may_assume:
        command = f"replay {trial['id'][:SHORT_ID]} --with FILE --assume-same-answers"
        suggest("To go on with the old answer", command)


def _outcome(trial: Trial) -> Part:
    if stop := trial["stopped"]:
        return ", then ".join([*trial["passes"], f"unknown (stopped at {_place(stop)})"]), "yellow"
    if trial["status"] and len(trial["passes"]) == 1:
        return status(trial["status"])
    return ", then ".join(trial["passes"])


def _place(about: Mapping[str, Any]) -> str:
    return step_name(about["node"], about["bundle"], about["phase"])


def _changes(difference: Difference) -> list[list[Part]]:
    values = changed_values(difference, lambda data: cut_short(json_text(data), _VALUE_CHARACTERS))
    lines: list[list[Part]] = [
        [f"  {path}: ", (was or "absent", "red"), " → ", (now or "absent", "green")]
        if was != now
        else [f"  {path}"]
        for path, was, now in values[:_SHOWN_CHANGES]
    ]
    return lines + [[f"  … and {len(values) - _SHOWN_CHANGES} more"]] * (len(values) > _SHOWN_CHANGES)


async def _print_trials(trials: AsyncIterable[Trial]) -> None:
    outcomes: Counter[str] = Counter()
    rows: list[Row] = []
    with progress() as line:
        async for trial in trials:
            outcomes[verdict_of(trial)] += 1
            line.show(f"Replayed {counted(outcomes.total(), 'run')}")
            print_json(trial) if out.as_json else rows.append(trial_row(trial))
    if rows:
        Table("run", "was", "would be", "differences", "first").print(rows)
    summary = ", ".join(f"{count:,} {verdict}" for verdict, count in outcomes.most_common())
    messages.line(f"{counted(outcomes.total(), 'run')}: {summary}." if outcomes else "No runs.")


def verdict_of(trial: Trial) -> str:
    if trial["status"] is None:
        return "stopped for want of an answer"
    if trial["status"] != trial["recordedStatus"]:
        return f"from {trial['recordedStatus']} to {trial['status']}"
    if len(trial["passes"]) < len(trial["recordedPasses"]):
        return f"{trial['status']} in fewer passes"
    return "the same" if trial["same"] else "with other steps and the same status"


def trial_row(trial: Trial) -> Row:
    first = ""
    if trial["differences"]:
        first = f"{_place(trial['differences'][0])} {summary_of(trial['differences'][0])}"
    elif stop := trial["stopped"]:
        first = f"{_place(stop)}: {stop['why']}"
    was = ", then ".join(trial["recordedPasses"])
    return short(trial["id"]), was, _outcome(trial), f"{trial['differenceCount']:,}", first
