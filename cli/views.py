"""How runs, steps, incomplete executions and the rest read for a person. JSON goes in, text comes out."""

from collections.abc import Sequence
from datetime import datetime

from ..client.narration import EDIT_TITLES, counted, duration
from ..client.phrases import with_answer
from ..client.shapes import (
    Attempt,
    Cause,
    Failure,
    Incomplete,
    IncompleteDetail,
    Missed,
    Resumption,
    Run,
    Step,
    Workflow,
)
from ..core.run.ending import MAX_INCONSISTENCIES
from .tables import Row, print_fields, status, value_lines
from .terminal import Part, json_text, out, print_json, suggest

SHORT_ID = 12

RUN_HEADERS = ("run", "workflow", "status", "started", "took", "handled", "open", "label", "reason")
STEP_HEADERS = ("step", "node", "bundle", "status", "attempts", "port", "result")
RECORD_HEADERS = ("record", "run", "workflow", "node", "bundle", "status", "attempts", "label", "error")
CAUSE_HEADERS = ("cause", "count", "runs", "workflow", "node", "kind", "code", "message")
MISSED_HEADERS = ("missed", "workflow", "trigger", "scheduled", "count", "reason", "status", "run", "decided")
WORKFLOW_HEADERS = ("workflow", "revision", "status", "errors", "triggers")


def short(identifier: str | None) -> str:
    """A prefix that commands accept. A pipe gets the whole id."""
    return (identifier or "")[: SHORT_ID if out.is_terminal else None]


def moment(text: str | None) -> str:
    """In UTC, like every time that a command prints or reads."""
    return f"{text[:10]} {text[11:19]}Z" if text else ""


def bundle(positions: Sequence[int]) -> str:
    return ".".join(map(str, positions))


def _took(run: Run) -> str:
    if not run["finishedAt"]:
        return ""
    start, end = map(datetime.fromisoformat, (run["startedAt"], run["finishedAt"]))
    return duration((end - start).total_seconds())


def _node(item: Step | Incomplete) -> str:
    return item["node"] if item["phase"] == "main" else f"{item['node']} ({item['phase']})"


def _failure_lines(failure: Failure) -> list[Part]:
    facts = [f"{failure['kind']} {failure['code']}"]
    if failure["node"]:
        facts.append(f"at {failure['node']}, after {counted(failure['attempts'], 'attempt')}")
    if failure["effect"] == "unknown":
        facts.append("it may have taken effect")
    lines: list[Part] = [(failure["message"], "red"), ("; ".join(facts), "dim")]
    details = dict(failure["details"])
    cause = details.pop("cause") if _is_failure(details.get("cause")) else None
    if details:
        lines += value_lines(details)
    return [*lines, "caused by:", *_failure_lines(cause)] if cause else lines


def _is_failure(data: object) -> bool:
    """A node may have a `cause` of its own in its details."""
    return isinstance(data, dict) and data.keys() >= Failure.__required_keys__


def run_row(run: Run) -> Row:
    reason = run["reason"]
    return (
        short(run["id"]),
        run["workflow"],
        status(run["status"]),
        moment(run["startedAt"]),
        _took(run),
        (str(run["handledErrors"]), "yellow" if run["handledErrors"] else "dim"),
        (str(run["incomplete"]), "yellow" if run["incomplete"] else "dim"),
        run["label"] or "",
        f"{reason['node'] or reason['code']}: {with_answer(reason)}" if reason else "",
    )


def print_run(run: Run, as_json: bool) -> None:
    if as_json:
        print_json(run)
        return
    doubts: list[Part] = [
        (f"{each['node']} {bundle(each['bundle'])}".strip() + f": {each['why'].replace('-', ' ')}", "red")
        for each in run["inconsistent"]
    ]
    if len(doubts) == MAX_INCONSISTENCIES:
        doubts.append(("The list ends here, and the history has any others.", "dim"))
    print_fields(
        [
            ("Run", run["id"]),
            ("Workflow", f"{run['workflow']}, revision {short(run['revision'])}"),
            ("Label", run["label"]),
            ("Status", status(run["status"])),
            ("Reason", _failure_lines(run["reason"]) if run["reason"] else None),
            ("Inconsistent", doubts),
            ("Handled errors", f"{run['handledErrors']:,}" if run["handledErrors"] else None),
            ("Incomplete", f"{run['incomplete']:,}" if run["incomplete"] else None),
            ("Passes", str(run["passes"]) if run["passes"] > 1 else None),
            ("Trigger", run["trigger"]),
            ("Parent", run["parent"]),
            ("Retry of", run["retryOf"]),
            ("Started", moment(run["startedAt"])),
            ("Took", _took(run)),
            ("Typed in", f"the output of {', '.join(run['supplied'])}" if run["supplied"] else None),
            ("Outputs", value_lines(run["outputs"]) if run["outputs"] else None),
        ]
    )


def suggest_after(run: Run) -> None:
    """Name the commands that a person is likely to want next."""
    name, stopped = run["id"][:SHORT_ID], run["status"] in ("failed", "cancelled")
    if not run["finishedAt"]:
        suggest("Follow it", f"wait {name}")
        return
    if stopped or run["handledErrors"] or run["incomplete"]:
        suggest("What happened", f"history {name}")
    if stopped:
        suggest("Continue it", f"resume {name}")
    if run["incomplete"]:
        suggest("What is parked", f"incomplete list --run {name}")
    if run["incomplete"] and not stopped:
        suggest("Try it again", f"incomplete resume --all --run {name}")


def step_row(step: Step) -> Row:
    result: Part = ""
    if step["error"] and step["status"] not in ("succeeded", "skipped"):
        result = (with_answer(step["error"]), "dim" if step["status"] == "superseded" else "red")
    elif step["port"]:
        result = json_text(step["output"])
        if supplied := step["supplied"]:
            result = (f"typed in{_by(supplied['actor'], None)}: {result}", "yellow")
    elif step["dueAt"]:
        result = f"until {moment(step['dueAt'])}"
    place = (str(step["id"]), _node(step), bundle(step["bundle"]))
    return (*place, status(step["state"]), str(step["attempts"]), step["port"] or "", result)


def record_row(record: Incomplete) -> Row:
    return (
        short(record["id"]),
        short(record["run"]),
        record["workflow"],
        _node(record),
        bundle(record["bundle"]),
        status(record["status"]),
        str(record["attempts"]),
        ", ".join(record["labels"]),
        with_answer(record["error"]),
    )


def cause_row(cause: Cause) -> Row:
    counts = (f"{cause['count']:,}", f"{cause['runs']:,}")
    place = (cause["workflow"], cause["node"], cause["kind"], cause["code"])
    return (cause["cause"], *counts, *place, cause["answer"] or cause["message"])


def print_record(record: IncompleteDetail) -> None:
    print_fields(
        [
            ("Record", record["id"]),
            ("Run", f"{record['run']} ({record['workflow']}, {record['runStatus']})"),
            ("Node", _node(record)),
            ("Bundle", bundle(record["bundle"])),
            ("Label", ", ".join(record["labels"])),
            ("Status", status(record["status"])),
            ("Closed", _closure_line(record)),
            ("Next attempt", moment(record["nextAttemptAt"])),
            ("Error", _failure_lines(record["error"])),
            ("Input", value_lines(record["input"])),
            ("Item", value_lines(record["item"]) if record["bundle"] else None),
            ("Config", None if record["config"] is None else value_lines(record["config"])),
            ("Attempts", [_attempt_line(attempt) for attempt in record["history"]]),
            ("Resumes", [line for resume in record["resumes"] for line in _resume_lines(resume)]),
        ]
    )


def _by(actor: str | None, reason: str | None) -> str:
    return (f" by {actor}" if actor else "") + (f": {reason}" if reason else "")


def _closure_line(record: Incomplete) -> str | None:
    if (closure := record["closure"]) is None:
        return None
    choice = f" ({closure['choice']})" if closure["choice"] else ""
    return moment(record["closedAt"]) + choice + _by(closure["actor"], closure["reason"])


def _resume_lines(resume: Resumption) -> list[Part]:
    forced = " (forced)" if resume["forced"] else ""
    lines: list[Part] = [moment(resume["at"]) + forced + _by(resume["actor"], resume["reason"])]
    for name, data in resume["edit"].items():
        lines += [(f"{EDIT_TITLES[name]}:", "yellow"), *value_lines(data)]
    return lines


def _attempt_line(attempt: Attempt) -> Part:
    error = attempt["error"]
    ending = with_answer(error) if error else "succeeded" if attempt["ending"] else "under way"
    wait = "" if attempt["delaySeconds"] is None else f" (backoff {duration(attempt['delaySeconds'])})"
    return f"{attempt['attempt']}  {moment(attempt['startedAt'])}  {ending}{wait}"


def suggest_for_record(record: Incomplete) -> None:
    name = record["id"][:SHORT_ID]
    if record["status"] not in ("unresolved", "scheduled"):
        return
    if record["runStatus"] in ("failed", "cancelled") and record["phase"] == "main":
        suggest("It waits for its run. Continue that", f"resume {record['run'][:SHORT_ID]}")
        return
    if record["needsForce"]:
        suggest("It may have taken effect. If it did", f"incomplete resume {name} --output JSON")
        suggest("If it did not", f"incomplete resume {name} --force")
    else:
        suggest(
            "Try it again", f"incomplete resume {name} [--{'item' if record['bundle'] else 'input'} JSON]"
        )
    suggest("Give it up", f"incomplete discard {name}")


def missed_row(missed: Missed) -> Row:
    return (
        short(missed["id"]),
        missed["workflow"],
        missed["trigger"],
        moment(missed["scheduledAt"]),
        f"{missed['count']:,}",
        missed["reason"],
        status(missed["status"]),
        short(missed["run"]),
        _decision_line(missed),
    )


def _decision_line(missed: Missed) -> str:
    if (decision := missed["decision"]) is None:
        return ""
    before = (
        f" ({missed['started']:,} started)" if missed["started"] > (missed["status"] == "started") else ""
    )
    return moment(decision["at"]) + before + _by(decision["actor"], decision["reason"])


def workflow_row(workflow: Workflow) -> Row:
    triggers = []
    for trigger in workflow["triggers"]:
        coming = [
            f"{'next' if workflow['active'] else 'will miss'} {moment(firing)}"
            for firing in trigger.get("nextFirings", [])[:1]
        ]
        facts = [trigger["type"], trigger.get("path"), *coming]
        triggers.append(f"{trigger['id']} ({', '.join(filter(None, facts))})")
    return (
        workflow["name"],
        short(workflow["revision"]),
        status("active" if workflow["active"] else "inactive"),
        str(workflow["consecutiveErrors"]),
        ", ".join(triggers),
    )
