"""What a draft means, as far as its errors let that be told."""

from typing import TYPE_CHECKING

from typing_extensions import TypedDict

from ...core.plan import ERROR
from ..wording.handling import repeating_of, waits_of
from .validation import Validation

if TYPE_CHECKING:
    from ...compiler.actions import Draft
    from ...compiler.sketch import Sketch
    from ...compiler.written import Written
    from ...nodes.interface import NodeType


class DraftStep(TypedDict):
    """A node's own work, or an inline step of it. Each default is what holds if its key is left out.

    `repeatableByType` counts an `idempotencyKey`. `defaultTimeoutSeconds` is null if there is no limit then.
    """

    repeatable: bool
    repeatableByType: bool
    takesKey: bool
    takesConnection: bool
    plain: bool
    timed: bool
    defaultTimeoutSeconds: float | None
    defaultAttempts: int
    maxAttempts: int
    waits: str
    repeating: str


class DraftNode(TypedDict):
    """`steps` has its own under the empty name, and others under such names as `undo.reconcile`.

    Without `canFail`, no `error` edge from it is ever right. With `routesErrors`, one is right as it stands.
    """

    id: str
    slug: str
    known: bool
    ports: list[str]
    mainPort: str
    isLoop: bool
    loops: list[str]
    edges: dict[str, list[str]]
    canFail: bool
    routesErrors: bool
    onError: str
    defaultOnError: str
    steps: dict[str, DraftStep]


BackEdge = TypedDict("BackEdge", {"from": str, "port": str, "to": str})


class Explanation(Validation):
    """`nodes` are in the order of their edges, or null if the text is no workflow at all.

    `backEdges` close a cycle, and so are not among the `edges` of their nodes.
    """

    nodes: list[DraftNode] | None
    backEdges: list[BackEdge]


def explanation(validation: Validation, sketch: "Sketch | None") -> Explanation:
    if sketch is None:
        return {**validation, "nodes": None, "backEdges": []}
    scopes = sketch.scopes
    nodes = {name: _node(scopes.drafts[name], node.loops, sketch) for name, node in scopes.nodes.items()}
    for source, port, target in sketch.edges:
        nodes[source]["edges"].setdefault(port, []).append(target)
    for source, port, _ in (*sketch.edges, *sketch.back_edges):
        if port != ERROR and port not in nodes[source]["ports"]:
            nodes[source]["ports"].append(port)
    back: list[BackEdge] = [
        {"from": source, "port": port, "to": to} for source, port, to in sketch.back_edges
    ]
    return {**validation, "nodes": list(nodes.values()), "backEdges": back}


def _node(draft: "Draft", loops: tuple[str, ...], sketch: "Sketch") -> DraftNode:
    from ...compiler.wiring import routes_once_wired

    node, stated = draft.node, draft.shape.on_error
    pasted = routes_once_wired(draft)
    is_wired = pasted and any(edge[:2] == (node.id, ERROR) for edge in (*sketch.edges, *sketch.back_edges))
    default = "route" if is_wired else "break" if sketch.default_on_error.directive == "break" else "fail"
    return {
        "id": node.id,
        "slug": node.action.slug.strip(),
        "known": draft.own.declared is not None,
        "ports": [node.main_port] if draft.ports is None else list(draft.ports),
        "mainPort": node.main_port,
        "isLoop": node.is_loop,
        "loops": list(loops),
        "edges": {},
        "canFail": not draft.stops_run,
        "routesErrors": draft.routes_errors or (pasted and not stated and not draft.stops_run),
        "onError": stated.directive if stated else default,
        "defaultOnError": default,
        "steps": {
            ".".join(map(str, each.place[2:])): _step(each, each.declared)
            for each in draft.actions
            if each.declared
        },
    }


def _step(written: "Written", declared: "NodeType") -> DraftStep:
    from ...compiler.actions import default_retry
    from ...nodes.catalog import stops_run

    action, is_call = written.action, declared.role == "call"
    retry, default = action.retry, default_retry(action.repeatable or action.reconcile is not None)
    if stops_run(action):  # which no `retry` changes
        retry = default = default_retry(False)
    return {
        "repeatable": action.repeatable,
        "repeatableByType": written.repeats_by_default,
        "takesKey": declared.passes_key,
        "takesConnection": declared.on_connection is not None,
        "plain": written.is_plain,
        "timed": is_call or not declared.inline,
        "defaultTimeoutSeconds": None if is_call else declared.timeout_seconds,
        "defaultAttempts": default.max_attempts,
        "maxAttempts": retry.max_attempts,
        "waits": waits_of(retry),
        "repeating": repeating_of(action),
    }
