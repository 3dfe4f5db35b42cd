"""Sending orders to the engine through the log, and finding its answers there."""

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..core.clock import SECOND
from ..core.commands import Fire, Order, StartRun
from ..core.events import Body, CommandRejected
from ..core.ids import ID_LENGTH, receipt_stream
from ..log.clock import wall_clock
from ..log.messages import message_for
from ..projections.paging import chunks
from .remedies import refusal_of

if TYPE_CHECKING:
    from .session import Session

_ANSWERS_AT_ONCE = 200


def new_id() -> str:
    """Ids of the same second begin alike, so that runs in flight together share pages of the indexes."""
    return f"{wall_clock() // SECOND % 256:02x}{secrets.token_hex(ID_LENGTH // 2 - 1)}"


class Orders:
    def __init__(self, session: "Session") -> None:
        self._session = session

    async def give(self, *orders: Order) -> None:
        """Send orders, and raise the engine's refusal if one is rejected."""
        for answer in await self.submit(orders):
            if isinstance(answer, CommandRejected):
                raise refusal_of(answer)

    async def submit(self, orders: Sequence[Order]) -> list[Body]:
        """Send orders, and return each answer, a receipt or `RunStarted`, once its effect is visible."""
        await self.send(orders)
        return [answer for some in chunks(orders, _ANSWERS_AT_ONCE) for answer in await self.answers(some)]

    async def send(self, orders: Sequence[Order]) -> None:
        """Put all the orders into the log in one write. From then on they do not depend on this process."""
        if orders:
            await self._session.waiting.for_engine()
            await (await self._session.open()).log.send([message_for(order) for order in orders])

    async def answers(self, orders: Sequence[Order]) -> list[Body]:
        store = await self._session.open()
        awaited = {receipt_stream(order.id): order.id for order in orders}
        awaited |= {order.run: order.id for order in orders if isinstance(order, StartRun | Fire)}
        answers: dict[str, Body] = {}

        async def look() -> list[Body] | None:
            streams = [stream for stream, order in awaited.items() if order not in answers]
            for stream, event in (await store.projections.events.firsts(streams)).items():
                answers[awaited[stream]] = event.body
            return [answers[order.id] for order in orders] if len(answers) == len(orders) else None

        return await self._session.waiting.answered(look)
