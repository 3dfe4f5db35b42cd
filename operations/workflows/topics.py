"""The topics that a workflow's triggers read: where they begin at a deployment, and where they stand."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress

from typing_extensions import TypedDict

from ...core.connection import Connection
from ...core.errors import MulliganError, RefusedError
from ...core.events import Bookmark
from ...core.plan import Plan
from ...core.workflow.bookmarks import sources_of
from ...service.session import Session
from ...service.store import Store
from ...service.topics import own_cluster, reading_of

_ASK_SECONDS = 10.0


class TopicState(TypedDict):
    """Where a Kafka trigger stands. `offsets` has the next to read in each partition, once it has begun.

    `compacted` counts the offsets that compaction emptied before they were read.
    """

    trigger: str
    topic: str
    offsets: list[int] | None
    compacted: int
    trouble: str | None


async def topic_states(store: Store, plan: Plan) -> list[TopicState]:
    if not (sources := sources_of(plan)):
        return []
    reading = await reading_of(store, plan.workflow)
    latest = {(each.trigger, each.topic): each for each in reading.bookmarks}
    return [
        TopicState(
            trigger=trigger,
            topic=topic,
            offsets=list(mark.offsets) if (mark := latest.get((trigger, topic))) else None,
            compacted=mark.compacted if mark else 0,
            trouble=reading.troubles.get(trigger),
        )
        for trigger, _, topic in sources
    ]


async def beginnings(
    session: Session, plans: Collection[Plan], beside: Mapping[str, Connection]
) -> dict[str, tuple[Bookmark, ...]]:
    """By workflow. A trigger whose cluster cannot be asked from here is left to the server."""
    asked = [_beginnings(session, plan, beside) for plan in plans if sources_of(plan)]
    found = iter(await asyncio.gather(*asked))
    return {plan.workflow: next(found) if sources_of(plan) else () for plan in plans}


async def _beginnings(session: Session, plan: Plan, beside: Mapping[str, Connection]) -> tuple[Bookmark, ...]:
    from ...consumers.triggers.clusters import beginning, brokers_of
    from ...runtime.secrets.sources import Secrets
    from ...triggers import triggers_of
    from ...triggers.kafka import KafkaShape

    store, marks = await session.open(), []
    connections = {**await store.projections.connections.deployed(), **beside}
    own, secrets = own_cluster(session.settings, store), Secrets(session.settings.secrets_folder)
    for trigger in triggers_of(plan, KafkaShape):
        connection = connections.get(trigger.connection or "")
        try:
            with suppress(TimeoutError):
                async with (
                    asyncio.timeout(_ASK_SECONDS),
                    brokers_of(trigger, connection, own, secrets) as brokers,
                ):
                    topic = await brokers.topic(trigger.topic, must_exist=False)
                    marks.append(await beginning(brokers, topic, trigger, None))
        except MulliganError as error:
            if isinstance(error, RefusedError) and error.code in ("own-topic", "no-cluster"):
                message = f"The trigger {plan.workflow}/{trigger.id} cannot be deployed. {error}"
                raise RefusedError(f"{message} Nothing has been changed.", error.code) from None
    return tuple(marks)
