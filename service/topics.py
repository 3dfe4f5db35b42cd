"""What a store knows of the topics that triggers read."""

from typing import TYPE_CHECKING, cast

from ..core.events import Reading
from ..core.ids import workflow_stream
from ..core.workflow.state import Workflow
from .settings import Settings
from .store import Store

if TYPE_CHECKING:
    from ..log.kafka.cluster import KafkaOptions
    from ..log.kafka.log import KafkaLog


def own_cluster(settings: Settings, store: Store) -> "KafkaOptions | None":
    return None if settings.embedded else cast("KafkaLog", store.log).options


async def reading_of(store: Store, workflow: str) -> Reading:
    """As far as it has been projected."""
    state = (await store.histories().fold(workflow_stream(workflow))).state
    return state.reading if isinstance(state, Workflow) else Reading()
