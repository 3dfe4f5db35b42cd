"""What the workflows of every other family have to do with far sides."""

from random import Random
from typing import NamedTuple

from tests.simulation.far_side import AFTER_SECONDS
from tests.simulation.weather import SITES

CONNECTIONS = ["shop", "bank"]


class _Theme(NamedTuple):
    """The odds of each thing in a node. Some rules show only when all nodes of a family are alike."""

    once: float = 0.6
    connection: float = 0.4
    reconcile: float = 0.6
    one_attempt: float = 0.2
    undo: float = 0.25


CONNECTED = _Theme(connection=1)
ASKING = _Theme(once=1, reconcile=1, undo=0.8)
PARKING = _Theme(once=0.2, connection=0, one_attempt=0.9)
_THEMES = [_Theme(), CONNECTED, ASKING, PARKING]


def name_far_sides(family):
    return family % 2 == 0


def are_feeds(family, theme=None):
    """Random graphs seldom send a far side enough for an outage."""
    return family % 4 == 0 and (theme is None or theme is _theme(family))


def _theme(family):
    return _THEMES[family // 4 % len(_THEMES) if are_feeds(family) else 0]


def feed(family, shape, policy, policies):
    """The nodes and edges of a loop over some rows."""
    config = {
        "items": list(range(shape.choice([5, 8, 12]))),
        "concurrency": policy.choice([1, 2, 4, 8]),
        "waitForParked": policy.random() < 0.5,
    }
    theme, nodes = _theme(family), {"n0": {"nodeSlug": "for-each", "config": config}}
    for name in ["n1", "n2"][: shape.choice([1, 1, 2])]:
        slug = shape.choice(["sim:once", "sim:dial"]) if shape.random() < theme.once else "sim:work"
        node = nodes[name] = {"nodeSlug": slug, "onError": policy.choice(["break", policy.choice(policies)])}
        if policy.random() < theme.one_attempt:
            node["retry"] = {"maxAttempts": 1}
        elif policy.random() < 0.5:
            node["retry"] = {"maxAttempts": policy.randint(2, 3), "backoffSeconds": 0.5}
        if policy.random() < 0.1:
            node["rateLimit"] = {"perSecond": 5}
        if policy.random() < theme.undo:
            node[policy.choice(["undo", "undo", "confirm"])] = {"nodeSlug": "sim:work"}
            node["onError"] = policy.choice(["fail", node["onError"]])
    return nodes, [" > ".join(["n0.item", *list(nodes)[1:]])]


def aim_all(workflow, family, nodes, policy):
    """Give the nodes their far sides, which are mostly the same in each revision."""
    shape, theme = Random(f"{family} {workflow}"), _theme(family)
    for name, node in nodes.items():
        chance = Random(shape.random() + (policy.random() < 0.1))
        if node["nodeSlug"].startswith("sim:"):
            _aim(node, f"/{workflow}/{name}/main", theme, chance)
            if chance.random() < 0.15:
                node["onOutage"] = chance.choice(["hold", "proceed"])
        for phase in (phase for phase in ("undo", "confirm") if phase in node):
            _aim(node[phase], f"/{workflow}/{name}/{phase}", theme, chance)


def _aim(action, path, theme, chance):
    """A far side tells its callers apart by their paths."""
    if chance.random() < theme.connection:
        action |= {"connection": CONNECTIONS[chance.random() < 0.2], "config": {"url": path}}
    elif chance.random() < 0.95:
        action["config"] = {"url": SITES[chance.random() < 0.25] + path}
    runs_once = action["nodeSlug"] in ("sim:once", "sim:dial") and "idempotencyKey" not in action
    if runs_once and path.endswith("/main") and chance.random() < theme.reconcile:
        question = {"nodeSlug": "sim:ask", "found": "${{ result.has }}", "afterSeconds": AFTER_SECONDS}
        if chance.random() < 0.7:
            question["output"] = "${{ result.receipts[0] }}"
        action["reconcile"] = question
        _aim(question, f"{path}/ask", theme, chance)
