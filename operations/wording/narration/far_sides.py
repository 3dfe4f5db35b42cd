"""The sentences for the events of the far sides' stream: connections, outages, paces and operators' holds."""

from datetime import datetime
from typing import Any

from .sentence import Event, Sentence, Teller, by_whom, detail, told
from .words import duration, far_side_name, step_name, utc


def _seconds_between(earlier: str, later: str) -> float:
    return max(0, (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds())


def _node(caller: dict[str, Any]) -> str:
    name = f"{step_name(caller['node'], (), caller['phase'])} in {caller['workflow']}"
    return f"the `reconcile` of {name}" if caller["asks"] else name


def _connection_deployed(event: Event) -> Sentence:
    connection = event["definition"]
    name = far_side_name(connection["farSide"], connection["name"])
    return Sentence(f"Revision {connection['revision'][:8]} of {name} was deployed{by_whom(event)}")


def _outage_began(event: Event) -> Sentence:
    place = far_side_name(event["farSide"], event["caller"]["connection"])
    return Sentence(f"An outage of {place} began: {_node(event['caller'])} finds it unavailable", "bad")


def _node_judged(event: Event) -> Sentence:
    standing = event["standing"]
    node, far_side = _node(standing["caller"]), standing["caller"]["farSide"]
    if standing["held"]:
        return Sentence(f"Steps of {node} are held for {far_side}, since {utc(standing['since'])}", "warn")
    lasted = duration(_seconds_between(standing["since"], standing["changedAt"]))
    return Sentence(f"Steps of {node} go to {far_side} again, after {lasted}", "good")


def _outage_ended(event: Event) -> Sentence:
    text = f"The outage of {event['farSide']}, which began at {utc(event['beganAt'])},"
    if event["why"] == "recovered":
        return Sentence(f"{text} is over", "good")
    return Sentence(f"{text} is closed for want of traffic; the far side may still be down", "warn")


def _pace_slowed(event: Event) -> Sentence:
    pace = event["pace"]
    text = f"{pace['name']} is limiting the rate, so its steps slow to {pace['perSecond']:g} a second"
    pause = _seconds_between(pace["slowedAt"], pace["pausedUntil"])
    return Sentence(f"{text}, after a pause of {duration(pause)}" if pause else text, "warn")


SENTENCES: dict[str, Teller] = {
    "ConnectionDeployed": _connection_deployed,
    "OutageBegan": _outage_began,
    "NodeJudged": _node_judged,
    "OutageEnded": _outage_ended,
    "PaceSlowed": _pace_slowed,
    "HoldPlaced": told("{name} was put on hold{by}", "warn"),
    "HoldLifted": told("{name} was released{by}", "good"),
    "FarSidesSummarized": detail("The state of the far sides was summarized"),
}
