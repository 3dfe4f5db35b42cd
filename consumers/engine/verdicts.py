"""Stored plans that take a statement for safe to repeat, where the `sql` node now knows better.

A plan never changes, and neither does the way that its histories fold. So each attempt of such an action is
recorded as one that runs once.
"""

import asyncio
from contextlib import suppress

from ...core.events import Phase
from ...core.plan import Action, Plan
from ...nodes.jsontext import decode

Place = tuple[str, Phase]


class Verdicts:
    def __init__(self) -> None:
        self.overruled: dict[str, set[Place]] = {}  # by revision

    async def review(self, plan: Plan, source: str) -> None:
        repeated: dict[Place, Action] = {}
        for node in plan.nodes.values():
            actions: dict[Phase, Action | None] = {
                "main": node.action,
                "undo": node.undo,
                "confirm": node.confirm,
            }
            for phase, action in actions.items():
                if action is not None and action.slug == "sql" and action.repeatable:
                    repeated[node.id, phase] = action
        if repeated and (places := await asyncio.to_thread(_overruled, repeated, source)):
            self.overruled[plan.revision] = places


def _overruled(repeated: dict[Place, Action], source: str) -> set[Place]:
    """Only the source tells the verdict of the node from an author's `repeatable: true`, which stands."""
    # Both are slow to import, and most engines need neither.
    from ...nodes.builtin.sql import sql
    from ...nodes.compiler.document import read_document
    from ...nodes.compiler.problems import DefinitionError, Report

    places = {place for place, action in repeated.items() if not sql.repeats(decode(action.config))}
    if not places:
        return places
    with suppress(DefinitionError):  # a source that can no longer be read declares nothing
        for entry in read_document(source, Report("the stored revision"))["nodes"]:
            written: dict[Phase, dict[str, object] | None] = {
                "main": entry,
                "undo": entry.get("undo"),
                "confirm": entry.get("confirm"),
            }
            places -= {
                (str(entry["id"]), phase) for phase, its in written.items() if its and its.get("repeatable")
            }
    return places
