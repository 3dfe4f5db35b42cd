"""Triggers that watch other workflows. `core/workflow/alerts.py` fires them.

Each key is a filter, named after a key of the payload. An empty one lets everything through.
"""

from typing import Annotated, Literal, TypedDict

from pydantic import Field

from .keys import Name, one_or_more
from .kind import TriggerShape

Status = Literal["succeeded", "warning", "failed", "cancelled"]


class Facts(TypedDict):
    workflows: list[str]
    statuses: list[str]


class AlertShape(TriggerShape):
    type: Literal["run-missed", "workflow-deactivated"]
    workflow: Annotated[list[Name], one_or_more(Name)] = Field([])

    def facts(self, workflow: str) -> Facts:
        return {"workflows": self.workflow, "statuses": []}


class RunEndedShape(AlertShape):
    type: Literal["run-ended"]  # type: ignore[assignment]
    status: Annotated[list[Status], one_or_more(Status)] = Field([])

    def facts(self, workflow: str) -> Facts:
        return {"workflows": self.workflow, "statuses": [*self.status]}
