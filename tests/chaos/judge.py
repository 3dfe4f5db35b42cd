"""Compares three accounts: what callers were told, what the far side saw, and what Mulligan says it did."""

from collections import defaultdict

from tests.chaos.far_side import KEYED

_IN_DOUBT = ("lost", "timeout", "connection")  # how a fault may fail a step that runs once


def judge(accepted, ledger, runs):
    """Yield a sentence for each broken promise."""
    by_order = defaultdict(list)
    for run in runs:
        by_order[run["label"]].append(run)
    for order in sorted(accepted.keys() | ledger.keys() | by_order.keys(), key=str):
        found, seen = by_order[order], ledger.get(order, {})
        problems = [*_identity(accepted.get(order, set()), found, seen), *_requests(order, seen)]
        if unfinished := [run["id"] for run in found if run["finishedAt"] is None]:
            problems.append(f"never ended: {unfinished}")
        if not problems:
            problems = [problem for run in found for problem in _outcome(run, found, seen)]
        yield from (f"{order}: {problem}" for problem in problems)


def lost_unsent(ledger, runs):
    """How many runs failed at a lost step that the far side never saw."""
    failed = (run for run in runs if run["reason"] and run["workflow"] != "parent")
    lost = (run for run in failed if run["reason"]["kind"] == "lost")
    return sum(run["reason"]["node"] not in ledger.get(run["label"], {}) for run in lost)


def _identity(promised, found, seen):
    roots = {run["id"] for run in found if run["parent"] is None}
    if promised - roots:
        yield f"accepted and lost: {sorted(promised - roots)}"
    if len(promised | roots) > 1 or len(found) - len(roots) > 1:
        yield f"started twice: {sorted(run['id'] for run in found)}"
    callers = {arrival.run for arrivals in seen.values() for arrival in arrivals}
    if unknown := callers - {run["id"] for run in found}:
        yield f"the far side was called by a run that the log lacks: {sorted(unknown)}"


def _requests(order, seen):
    for action, arrivals in seen.items():
        if action not in KEYED and len(arrivals) > 1:
            yield f"{action} runs once and arrived {len(arrivals)} times"
        if action in KEYED and (keys := {arrival.key for arrival in arrivals}) != {f"{action}-{order}"}:
            yield f"{action} did not keep its key: {keys}"


def _outcome(run, family, seen):
    done = {action for action, arrivals in seen.items() if any(each.status == 200 for each in arrivals)}
    succeeded, reason = run["status"] == "succeeded", run["reason"] or {}
    match run["workflow"]:
        case "payment":
            agrees = done == {"charge", "receipt"} if succeeded else _excused(reason, "charge", seen)
            agrees = agrees and succeeded == ("receipt" in seen)
        case "saga" if succeeded:
            agrees = done == seen.keys() == {"reserve", "ship", "confirm"}
        case "saga":
            agrees = (
                _excused(reason, "ship", seen) and done >= {"reserve", "release"} and "confirm" not in seen
            )
        case "batch":
            tallies = run["outputs"]["tallies"] if succeeded else None
            agrees = succeeded and tallies["succeeded"] + tallies["failed"] == 3
            agrees = agrees and tallies["succeeded"] <= len(done)
        case "errand":
            agrees = "deliver" in done if succeeded else _excused(reason, "deliver", seen)
        case _:
            agrees = [each["status"] for each in family if each["parent"] == run["id"]] == [run["status"]]
    if not agrees:
        yield f"{run['workflow']} {run['id']} is {run['status']} ({reason}), but the far side saw {seen}"


def _excused(reason, action, seen):
    """Whether a run failed at its once-only step, with a true account of it."""
    if reason.get("node") != action:
        return False
    statuses = [arrival.status for arrival in seen.get(action, ())]
    if reason["kind"] in _IN_DOUBT:
        return reason["effect"] == "unknown" or not statuses
    return statuses == [reason["status"]]
