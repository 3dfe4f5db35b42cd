from itertools import combinations, pairwise

from hypothesis import given, settings

from mulligan.core.graph import link
from mulligan.core.plan import Action, Node, Plan
from mulligan.operations.answers.events import shown_part
from mulligan.web.console.layout import lay_out
from tests.core.graphs import workflows
from tests.support.story import Story


def plan_of(edges, loops=()):
    names = dict.fromkeys(name for source, _, target in edges for name in (source, target))
    return Plan(
        "flow", "rev", *link([Node(name, Action("set"), is_loop=name in loops) for name in names], edges)
    )


def drawing_of(plan):
    return lay_out({name: shown_part(node) for name, node in plan.nodes.items()})


def overlap(one, other):
    across = one.x < other.x + other.width and other.x < one.x + one.width
    return across and one.y < other.y + other.height and other.y < one.y + one.height


def assert_legible(plan):
    drawing = drawing_of(plan)
    boxes = {box.node["id"]: box for box in drawing.boxes}
    assert len(drawing.boxes) == len(plan.nodes)
    assert not any(overlap(*pair) for pair in combinations(drawing.boxes, 2))
    for box in drawing.boxes:
        assert 0 < box.x < box.x + box.width < drawing.width
        assert 0 < box.y < box.y + box.height < drawing.height
        for frame in drawing.frames:
            assert overlap(box, frame) == (frame.node["id"] in (*box.node["loops"], box.node["id"]))
    edges = [
        (node.id, port, to) for node in plan.nodes.values() for port in node.edges for to in node.edges[port]
    ]
    assert sorted((wire.source, wire.port, wire.target) for wire in drawing.wires) == sorted(edges)
    for wire in drawing.wires:
        target = boxes[wire.target]
        assert wire.points[-1] == (target.x, target.y + target.height // 2)
        for (x1, y1), (x2, y2) in pairwise(wire.points):
            assert x1 <= x2
            for box in drawing.boxes:
                assert not (
                    x1 < box.x + box.width
                    and box.x < x2
                    and min(y1, y2) < box.y + box.height
                    and box.y < max(y1, y2)
                )
    return boxes


@settings(max_examples=150, derandomize=True, deadline=None)
@given(workflows())
def test_nothing_overlaps_and_no_edge_crosses_a_node(workflow):
    assert_legible(Story().record(workflow))


def test_the_main_path_is_one_line_with_error_routes_below_it():
    edges = [
        ("read", "error", "tell"),
        ("read", "out", "each"),
        ("each", "item", "push"),
        ("each", "done", "end"),
    ]
    boxes = assert_legible(plan_of(edges, loops={"each"}))
    assert len({boxes[name].y for name in ("read", "each", "push", "end")}) == 1
    assert boxes["tell"].y > boxes["read"].y
    assert boxes["end"].x > boxes["push"].x


def test_a_hundred_error_edges_to_one_node_share_a_lane():
    chain = [(f"n{number}", "out", f"n{number + 1}") for number in range(120)]
    plan = plan_of(chain + [(source, "error", "tell") for source, _, _ in chain])
    assert_legible(plan)
    assert drawing_of(plan).height < 200
