"""A draft's graph for the editor's canvas, laid out as on every other page."""

from typing import Any

from ...core.plan import ERROR
from ...operations.answers.explanation import Explanation
from .layout import Box, lay_out


def canvas_of(explained: Explanation) -> dict[str, Any] | None:
    """None if the draft cannot be read."""
    if (nodes := explained["nodes"]) is None:
        return None
    drawing = lay_out(
        {
            node["id"]: {
                **node,
                "action": {"slug": node["slug"]},
                "ports": node["ports"] + [ERROR] * node["canFail"],
            }
            for node in nodes
        }
    )
    # One that closes a cycle or leaves its loop has no lane.
    lanes = {(wire.source, wire.port, wire.target): wire.points for wire in drawing.wires}
    edges = [(node["id"], port, to) for node in nodes for port, ends in node["edges"].items() for to in ends]
    edges += [(edge["from"], edge["port"], edge["to"]) for edge in explained["backEdges"]]
    return {
        "nodes": nodes,
        "boxes": list(map(_placed, drawing.boxes)),
        "frames": list(map(_placed, drawing.frames)),
        "wires": [
            {"from": source, "port": port, "to": to, "points": lanes.get((source, port, to), [])}
            for source, port, to in edges
        ],
    }


def _placed(box: Box) -> dict[str, Any]:
    return {"id": box.node["id"], "x": box.x, "y": box.y, "width": box.width, "height": box.height}
