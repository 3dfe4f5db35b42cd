"""Puts waits for signals, claims and state into any workflow, and gives it keys and a cap."""

from random import Random

ORDER_BY = "${{ trigger.payload.order }}"


def payload(chance):
    """Few keys, so that runs meet. Now and then the one by which they take turns is missing."""
    return {"order": chance.choice([1, "1", 2, 2, 3] * 4 + [None]), "ticket": chance.choice("aab")}


def settings(chance):
    return {
        "sequential": chance.choice([False, False, ORDER_BY, ORDER_BY, True]),
        **chance.choice([{}, {"concurrency": 1}, {"concurrency": 1}, {"concurrency": 2}]),
    }


def weave(workflow, seed, wait_seconds):
    """What goes before a node depends on the seed and its name alone, so revisions agree on it."""
    nodes, edges = workflow["nodes"], workflow["edges"]
    for call in (node for node in nodes if node["nodeSlug"] == "run-workflow"):
        call["config"] = {**call["config"], "input": "${{ trigger.payload }}"}
    for target in [node["id"] for node in nodes if node["nodeSlug"] != "merge"]:
        chance, name = Random(f"{seed} {target}"), f"before-{target}"
        if chance.random() < 0.45:
            continue
        node, ports = chance.choice([_claim, _claim, _claim, _wait, _wait, _state])(
            chance, name, wait_seconds
        )
        if node["nodeSlug"] == "skip-seen" and _is_in_a_loop(target, edges) and chance.random() < 0.8:
            node["config"]["key"] += chance.choice(["-${{ index }}", "-${{ index }}", "-${{ index % 2 }}"])
        nodes.append({"id": name, **node})
        for edge in edges:
            edge["to"] = name if edge["to"] == target else edge["to"]
        edges += [{"from": name, "port": port, "to": target} for port in ports]
    return workflow


def _is_in_a_loop(name, edges):
    depth = 0
    while edge := next((edge for edge in edges if edge["to"] == name), None):
        name, depth = edge["from"], depth + {"item": 1}.get(edge.get("port"), 0)
    return depth > 0


def _claim(chance, name, wait_seconds):
    return {"nodeSlug": "skip-seen", "config": {"key": "${{ trigger.payload.ticket }}"}}, ["new"]


def _wait(chance, name, wait_seconds):
    choices = chance.choice([[], ["yes", "no"]])
    config = {"name": name, "maxWaitSeconds": wait_seconds, "choices": choices}
    return {"nodeSlug": "wait-for-signal", "config": config}, ["yes" if choices else "out", "timeout"]


def _state(chance, name, wait_seconds):
    values = {chance.choice(["cursor", "cursor", "mark"]): ["${{ run.id }}", "${{ 'cursor' in state }}"]}
    return {"nodeSlug": "set-state", "config": {"values": values}}, ["out"]
