"""Places a plan's nodes from left to right: the main path on one straight line, and branches below it.

A loop and its body are laid out first and then placed as one block, so its frame holds nothing else.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ...core.plan import ERROR, ITEM, OUT

NODE_HEIGHT = 62
NAME_CHARACTERS = 26
PORT_CHARACTERS = 14
_PORT_HEIGHT = 18
_ROW_GAP = 20
_FRAME_PADDING = 12
_MARGIN = 14

Node = dict[str, Any]
"""As a revision has it. In the editor it also has `ports`, which need room whether wired or not."""
Point = tuple[int, int]


@dataclass(slots=True)
class Box:
    """`y` is that of the top."""

    node: Node
    x: int
    y: int
    width: int
    height: int


@dataclass(slots=True)
class Wire:
    """Its second and third points are those between which it crosses the first gap."""

    source: str
    port: str
    target: str
    points: list[Point]

    @property
    def path(self) -> str:
        path = "M{} {}".format(*self.points[0])
        for (x1, y1), (x2, y2) in pairwise(self.points):
            middle = (x1 + x2) // 2
            path += f"H{x2}" if y1 == y2 else f"C{middle} {y1} {middle} {y2} {x2} {y2}"
        return path


@dataclass(slots=True)
class Drawing:
    """While it is being made, y is 0 on its main line, and it reaches `above` and `below` that."""

    width: int = 0
    above: int = 0
    below: int = 0
    boxes: list[Box] = field(default_factory=list)
    frames: list[Box] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)

    @property
    def height(self) -> int:
        return self.above + self.below

    def take(self, part: "Drawing", x: int, y: int) -> None:
        for box in (*part.boxes, *part.frames):
            box.x, box.y = box.x + x, box.y + y
        for wire in part.wires:
            wire.points = [(px + x, py + y) for px, py in wire.points]
        self.boxes += part.boxes
        self.frames += part.frames
        self.wires += part.wires
        self.width = max(self.width, x + part.width)
        self.above, self.below = max(self.above, part.above - y), max(self.below, part.below + y)


def lay_out(nodes: dict[str, Node]) -> Drawing:
    if not nodes:
        return Drawing()
    members: defaultdict[str | None, list[Node]] = defaultdict(list)
    for node in nodes.values():
        members[node["loops"][-1] if node["loops"] else None].append(node)
    blocks: dict[str, Drawing] = {}
    for node in reversed(nodes.values()):  # so a loop comes after its body
        blocks[node["id"]] = _single(node)
        if members[node["id"]]:
            blocks[node["id"]] = _framed(node, _level([node, *members[node["id"]]], blocks))
    level, whole = _level(members[None], blocks), Drawing()
    whole.take(level, _MARGIN, level.above + _MARGIN)
    whole.width, whole.below = whole.width + _MARGIN, whole.below + _MARGIN
    return whole


def _single(node: Node) -> Drawing:
    longest = min(max(len(node["id"]), len(node["action"]["slug"])), NAME_CHARACTERS)
    width = max(172 if node["loops"] or node["isLoop"] else 132, 44 + round(longest * 7.4))
    half = max(NODE_HEIGHT, _PORT_HEIGHT * len(node.get("ports", ()))) // 2
    return Drawing(width, half, half, [Box(node, 0, -half, width, 2 * half)])


def _framed(loop: Node, body: Drawing) -> Drawing:
    block = Drawing(0, body.above + _FRAME_PADDING, body.below + _FRAME_PADDING)
    block.take(body, _FRAME_PADDING, 0)
    block.width += _gap([ERROR]) if "ports" in loop else _FRAME_PADDING
    block.frames.insert(0, Box(loop, 0, -block.above, block.width, block.height))
    return block


def _level(nodes: list[Node], blocks: dict[str, Drawing]) -> Drawing:
    """Nodes that edges join directly, in topological order."""
    rank = {node["id"]: 0 for node in nodes}
    leaving: dict[str, list[tuple[str, str]]] = {}
    for node in nodes:
        ports = sorted(node["edges"], key=lambda port: port == ERROR)
        leaving[node["id"]] = [(port, to) for port in ports for to in node["edges"][port] if to in rank]
        for _, target in leaving[node["id"]]:
            rank[target] = max(rank[target], rank[node["id"]] + 1)
    named = {node["id"]: node.get("ports") or [port for port, _ in leaving[node["id"]]] for node in nodes}
    columns: list[list[str]] = [[] for _ in range(max(rank.values()) + 1)]
    for name, column in rank.items():
        columns[column].append(name)

    # Edges that skip a column cross it in a lane, which all those of one kind to one target share.
    drawing, x = Drawing(), 0
    at: dict[str, Point] = {}
    spans: list[tuple[int, int]] = []
    lanes: dict[tuple[str, bool, int], int] = {}
    arriving = [(name, False, 0) for name in columns[0]]
    for column, names in enumerate(columns):
        wishes: dict[tuple[str, bool], tuple[bool, int, int]] = {}
        for order, (target, is_error, y) in enumerate(arriving):
            key, wish = (target, is_error and rank[target] > column), (is_error, y, order)
            wishes[key] = min(wishes.get(key, wish), wish)
        arriving, bottom = [], None
        for (target, in_error_lane), (is_error, y, _) in sorted(
            wishes.items(), key=lambda each: (each[1][1], each[1][0], rank[each[0][0]] > column, each[1][2])
        ):
            block = blocks[target] if rank[target] == column else Drawing()
            y += (NODE_HEIGHT + _ROW_GAP) if is_error and rank[target] == column and y == 0 else 0
            y = y if bottom is None else max(y, bottom + _ROW_GAP + block.above)
            bottom = y + block.below
            drawing.take(block, x, y)
            if rank[target] == column:
                at[target] = x, y
                arriving += [(to, port == ERROR, y) for port, to in leaving[target]]
            else:
                lanes[target, in_error_lane, column] = y
                arriving.append((target, in_error_lane, y))
        spans.append((x, x + max(blocks[name].width for name in names)))
        x = spans[-1][1] + _gap([port for name in names for port in named[name]])

    for source, edges in leaving.items():
        for port, target in edges:
            (x, y), end = at[source], at[target]
            points = [(x + blocks[source].width, y), (spans[rank[source]][1], y)]
            for column in range(rank[source] + 1, rank[target]):
                y = lanes[target, port == ERROR, column]
                if len(points) > 2 and points[-1][1] == y:
                    points[-1] = spans[column][1], y
                else:
                    points += [(spans[column][0], y), (spans[column][1], y)]
            inset = _FRAME_PADDING if blocks[target].frames else 0
            drawing.wires.append(Wire(source, port, target, [*points, end, (end[0] + inset, end[1])]))
    return drawing


def _gap(ports: list[str]) -> int:
    longest = max((min(len(port), PORT_CHARACTERS) for port in ports if port != OUT), default=0)
    return 34 + (6 * longest if set(ports) - {OUT, ITEM} else 4 * longest)
