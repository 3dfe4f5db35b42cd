"""A plan's drawing with the state of each node and edge: in a run, or over a workflow's attempts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...core.plan import ERROR, ITEM, OUT, TIMEOUT
from ...operations.runs.progress import BundleTally, NodeCount
from ...operations.wording.narration import counted
from ...operations.workflows import Revision
from .formats import clipped
from .layout import Drawing, Wire, lay_out
from .states import look, urgency

_HAD_AN_ERROR = {"failed", "parked", "routed", "committed", "substituted", "ignored", "discarded", "skipped"}
_KEPT_DRAWINGS = 50
_drawings: dict[str, Drawing] = {}


@dataclass(frozen=True, slots=True)
class NodeLook:
    """What a node shows: a `caption`, or the counts of its steps if it has several."""

    state: str = "idle"
    caption: str = ""
    counts: Sequence[tuple[str, int]] = ()

    @property
    def description(self) -> str:
        return ", ".join(f"{steps:,} {look(state).word}" for state, steps in self.counts) or self.caption


@dataclass(frozen=True, slots=True)
class Graph:
    drawing: Drawing
    looks: dict[str, NodeLook]
    untaken: set[tuple[str, str, str]] = field(default_factory=set)

    def is_taken(self, wire: Wire) -> bool:
        return (wire.source, wire.port, wire.target) not in self.untaken


def drawing_of(revision: Revision) -> Drawing:
    if revision["revision"] not in _drawings:
        if len(_drawings) >= _KEPT_DRAWINGS:
            del _drawings[next(iter(_drawings))]
        _drawings[revision["revision"]] = lay_out(revision["nodes"])
    return _drawings[revision["revision"]]


def run_graph(revision: Revision, counts: Iterable[NodeCount], tallies: Iterable[BundleTally]) -> Graph:
    states: defaultdict[str, Counter[str]] = defaultdict(Counter)
    ports: defaultdict[str, set[str | None]] = defaultdict(set)
    companions: dict[str, NodeLook] = {}
    for count in sorted(counts, key=lambda count: -urgency(count["state"])):
        node, state = count["node"], count["state"]
        if count["phase"] == "main":
            states[node][state] += count["steps"]
            if state in _HAD_AN_ERROR:
                ports[node].add(ERROR)
            if count["port"] or state in ("succeeded", "undone"):
                ports[node].add(count["port"])
        elif state != "succeeded":
            companions[node] = NodeLook(state, f"{count['phase']} {look(state).word}")
    bundles = {tally["node"]: tally for tally in tallies}
    looks = {
        name: companions.get(name) or _node_look(states[name], bundles.get(name))
        for name in revision["nodes"]
    }

    for name, planned in revision["nodes"].items():
        # How a question ended is what a reader wants to know of it.
        if (
            planned["signal"]
            and looks[name].caption == "succeeded"
            and (port := next(iter(ports[name]))) != OUT
        ):
            looks[name] = NodeLook(
                "succeeded", "no answer in time" if port == TIMEOUT else clipped(port or "", 20)
            )

    def taken(wire: Wire) -> bool:
        left_by = ports[wire.source]
        by_port = wire.port in left_by or (None in left_by and wire.port != ERROR)
        return bool(states[wire.target]) and (by_port or wire.port == ITEM)

    drawing = drawing_of(revision)
    return Graph(drawing, looks, {(w.source, w.port, w.target) for w in drawing.wires if not taken(w)})


def _node_look(states: Counter[str], bundles: BundleTally | None) -> NodeLook:
    if not states:
        return NodeLook("idle", look("idle").word)
    state = min(states, key=urgency)
    if states.total() > 1:
        return NodeLook(state, counts=sorted(states.items(), key=lambda each: urgency(each[0])))
    if bundles is None or state not in ("running", "succeeded"):
        return NodeLook(state, look(state).word)
    done = bundles["succeeded"] + bundles["failed"] + bundles["parked"]
    caption = f"{done:,} of {bundles['total']:,}" if state == "running" else counted(done, "bundle")
    return NodeLook(state, caption)
