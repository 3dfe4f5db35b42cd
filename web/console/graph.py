"""A plan's drawing with the state of each node and edge: in a run, or over a workflow's attempts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...client.narration import counted
from ...core.plan import ERROR, ITEM, Plan
from ...projections.steps import BundleTally, NodeCount
from .layout import Drawing, Wire, lay_out
from .states import look, urgency

_HAD_AN_ERROR = {"failed", "parked", "routed", "committed", "substituted", "ignored", "discarded", "skipped"}
_KEPT_DRAWINGS = 50
_drawings: dict[str, Drawing] = {}


@dataclass(frozen=True, slots=True)
class Face:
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
    faces: dict[str, Face]
    untaken: set[tuple[str, str, str]] = field(default_factory=set)

    def is_taken(self, wire: Wire) -> bool:
        return (wire.source, wire.port, wire.target) not in self.untaken


def drawing_of(plan: Plan) -> Drawing:
    if plan.revision not in _drawings:
        if len(_drawings) >= _KEPT_DRAWINGS:
            del _drawings[next(iter(_drawings))]
        _drawings[plan.revision] = lay_out(plan)
    return _drawings[plan.revision]


def run_graph(plan: Plan, counts: Iterable[NodeCount], tallies: Iterable[BundleTally]) -> Graph:
    states: defaultdict[str, Counter[str]] = defaultdict(Counter)
    ports: defaultdict[str, set[str | None]] = defaultdict(set)
    companions: dict[str, Face] = {}
    for count in sorted(counts, key=lambda count: -urgency(count.state)):
        if count.phase == "main":
            states[count.node][count.state] += count.steps
            if count.state in _HAD_AN_ERROR:
                ports[count.node].add(ERROR)
            if count.port or count.state in ("succeeded", "undone"):
                ports[count.node].add(count.port)
        elif count.state != "succeeded":
            companions[count.node] = Face(count.state, f"{count.phase} {look(count.state).word}")
    bundles = {tally.node: tally for tally in tallies}
    faces = {name: companions.get(name) or _face(states[name], bundles.get(name)) for name in plan.nodes}

    def taken(wire: Wire) -> bool:
        left_by = ports[wire.source]
        by_port = wire.port in left_by or (None in left_by and wire.port != ERROR)
        return bool(states[wire.target]) and (by_port or wire.port == ITEM)

    drawing = drawing_of(plan)
    return Graph(drawing, faces, {(w.source, w.port, w.target) for w in drawing.wires if not taken(w)})


def _face(states: Counter[str], bundles: BundleTally | None) -> Face:
    if not states:
        return Face("idle", look("idle").word)
    state = min(states, key=urgency)
    if states.total() > 1:
        return Face(state, counts=sorted(states.items(), key=lambda each: urgency(each[0])))
    if bundles is None or state not in ("running", "succeeded"):
        return Face(state, look(state).word)
    done = bundles.succeeded + bundles.failed + bundles.parked
    return Face(state, f"{done:,} of {bundles.total:,}" if state == "running" else counted(done, "bundle"))
