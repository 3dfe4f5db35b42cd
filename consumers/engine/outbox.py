"""Sends the messages between runs some hundreds at a time, so that an order can get in between."""

import asyncio

from ...core.commands import Command
from ...core.errors import UnreachableError
from ...log.interface import Log
from ...log.messages import message_for
from ...runtime.logger import logger
from .background import Background
from .fair_queue import FairQueue

_MESSAGES_PER_SEND = 500


class Outbox:
    def __init__(self, log: Log, background: Background) -> None:
        self._log = log
        self._background = background
        self._waiting: FairQueue[str, Command] = FairQueue()

    @property
    def sending(self) -> bool:
        return self._background.is_running(self._send)

    def add(self, command: Command) -> None:
        self._waiting.add(command.workflow, command)
        self._background.ensure(self._send)

    async def _send(self) -> None:
        while commands := self._waiting.take(_MESSAGES_PER_SEND):
            try:
                await self._log.send(list(map(message_for, commands)))
            except UnreachableError as error:
                logger().warning("messages between runs are delayed", count=len(commands), error=str(error))
            await asyncio.sleep(0)
