"""Sends the letters between runs some hundreds at a time, so that an order can get in between."""

import asyncio

from ...core.commands import Command
from ...core.errors import UnreachableError
from ...log.interface import Log
from ..letters import letter_for
from .chores import Chores
from .patience import logger
from .turns import Turns

_LETTERS_PER_SEND = 500


class Outbox:
    def __init__(self, log: Log, chores: Chores) -> None:
        self._log = log
        self._chores = chores
        self._waiting: Turns[str, Command] = Turns()
        self.sending = False

    def add(self, command: Command) -> None:
        self._waiting.add(command.workflow, command)
        if not self.sending:
            self.sending = True
            self._chores.spawn(self._send())

    async def _send(self) -> None:
        while commands := self._waiting.take(_LETTERS_PER_SEND):
            try:
                await self._log.send(list(map(letter_for, commands)))
            except UnreachableError as error:
                logger.warning("messages between runs are delayed", count=len(commands), error=str(error))
            await asyncio.sleep(0)
        self.sending = False
