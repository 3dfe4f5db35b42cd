"""Triggers that watch other workflows, and far sides. `core/workflow/alerts.py` fires them.

Each key is a filter, named after a key of the payload. An empty one lets everything through.
"""

from typing import Annotated, Literal, TypedDict

from pydantic import AfterValidator, Field

from ..core.origins import origin_of
from .keys import Name, one_or_more
from .kind import Summary, TriggerShape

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


def _origin(url: str) -> str:
    if (origin := origin_of(url)) is None or "${{" in url:
        raise ValueError("must be a scheme and a host, as in https://shop.example")
    return origin


class OutageFacts(TypedDict):
    farSides: list[str]


class OutageShape(TriggerShape):
    type: Literal["outage-began", "outage-ended"]
    far_side: Annotated[list[Annotated[str, AfterValidator(_origin)]], one_or_more(str)] = Field([])

    def facts(self, workflow: str) -> OutageFacts:
        return {"farSides": self.far_side}

    def summary(self, workflow: str) -> Summary:
        return Summary(details=", ".join(self.far_side) or None)
