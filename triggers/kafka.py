"""A trigger that makes a run of each record of a topic. `core/workflow/topics.py` fires it."""

from typing import Annotated, Literal, TypedDict

from pydantic import AfterValidator, Field

from ..log.kafka.names import checked_topic
from .keys import Name, one_or_more
from .kind import Summary, TriggerShape

Facts = TypedDict("Facts", {"topic": str, "connection": str | None, "format": str, "from": str})


class KafkaShape(TriggerShape):
    type: Literal["kafka"]
    topic: Annotated[str, AfterValidator(checked_topic)]
    connection: Name | None = Field(None, description="Without one, Mulligan's own cluster.")
    format: Literal["json", "text"] = "json"
    begins: Literal["latest", "earliest"] = Field(
        "latest", alias="from", description="Where it begins, as of the deployment that gives it the topic."
    )
    keep: Annotated[list[Annotated[str, AfterValidator(str.lower)]], one_or_more(str)] = Field(
        [], description="Headers to keep although their names suggest a credential."
    )

    def facts(self, workflow: str) -> Facts:
        return {
            "topic": self.topic,
            "connection": self.connection,
            "format": self.format,
            "from": self.begins,
        }

    def summary(self, workflow: str) -> Summary:
        cluster = f"on {self.connection}" if self.connection else "on Mulligan's cluster"
        return Summary(self.topic, cluster, details=f"Kafka · {self.format} · from {self.begins}")
