"""A draft's graph for the editor's canvas, laid out as on every other page."""

from typing import Any

from ...core.plan import ERROR
from ...operations.drafts import Explanation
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
    wires = [
        {"from": wire.source, "port": wire.port, "to": wire.target, "points": wire.points}
        for wire in drawing.wires
    ]
    return {
        "nodes": nodes,
        "boxes": list(map(_placed, drawing.boxes)),
        "frames": list(map(_placed, drawing.frames)),
        "wires": wires + [{**edge, "points": []} for edge in explained["backEdges"]],
    }


def _placed(box: Box) -> dict[str, Any]:
    return {"id": box.node["id"], "x": box.x, "y": box.y, "width": box.width, "height": box.height}
