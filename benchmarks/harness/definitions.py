"""Workflow definitions, as data."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from benchmarks.harness.workloads import Workload

Json = dict[str, Any]

HOOK = "hook"
FROM_STEP = "${{ input }}"
FROM_WEBHOOK = "${{ input.body }}"


def step(position: int, number: str = FROM_STEP, failures: int | str = 0, **settings: Any) -> Json:
    config = {"number": number, "position": position, "failures": failures}
    return {"id": f"step{position}", "nodeSlug": "bench:step", "config": config, **settings}


def retries(attempts: int) -> Json:
    return {"maxAttempts": attempts, "backoffSeconds": 0}


def webhook(mode: str) -> Json:
    return {"id": HOOK, "type": "webhook", "public": True, "mode": mode}


def sequence(name: str, nodes: Sequence[Json], *triggers: Json) -> Json:
    """Each node follows the one before. What follows a loop is its body."""
    edges = [
        {"from": one["id"], "port": "item" if one["nodeSlug"] == "for-each" else "out", "to": other["id"]}
        for one, other in pairwise(nodes)
    ]
    return {"name": name, "triggers": list(triggers), "nodes": list(nodes), "edges": edges}


def of_workload(workload: Workload, name: str | None = None, mode: str = "sync") -> Json:
    nodes = []
    for position, executions in enumerate(workload.executions):
        settings = {"retry": retries(executions)} if executions > 1 else {}
        nodes.append(step(position, FROM_STEP if position else FROM_WEBHOOK, executions - 1, **settings))
    return sequence(name or workload.name, nodes, webhook(mode))
