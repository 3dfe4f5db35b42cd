"""Opening the log with all the checks of a start, but creating and writing nothing."""

from typing import Any

from aiokafka.admin import AIOKafkaAdminClient

from ..interface import Payloads
from .log import KafkaLog
from .topics import Topics


class NoTopicsError(Exception):
    """A start would create these, and the cluster would let it."""


class _Looking:
    """An admin client that only asks whether it could create topics."""

    def __init__(self, admin: AIOKafkaAdminClient) -> None:
        self._admin = admin

    def __getattr__(self, name: str) -> Any:
        return getattr(self._admin, name)

    async def create_topics(self, topics: list[Any], validate_only: bool = False, **options: Any) -> Any:
        answer = await self._admin.create_topics(topics, validate_only=True, **options)
        if validate_only or any(code for _, code, *_ in answer.topic_errors):
            return answer
        raise NoTopicsError(", ".join(topic.name for topic in topics))


class _UnwrittenTopics(Topics):
    async def prepare(self, admin: AIOKafkaAdminClient, wanted: int | None) -> int:
        return await super().prepare(_Looking(admin), wanted)

    async def fix(self, key: str, proposal: str) -> str:
        return proposal


class InspectedKafkaLog(KafkaLog):
    _topics_kind = _UnwrittenTopics

    async def check_payloads(self, payloads: Payloads) -> None:
        async with self._cluster.call("look up the payload store"):
            is_registered = await self._topics.fact("payloads")
        if is_registered:
            await super().check_payloads(payloads)
