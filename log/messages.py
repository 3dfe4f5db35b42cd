"""Addresses a command for the log."""

from typing import Literal

from ..core import commands as c
from ..schemas.codec import encode_command
from .interface import Message


def message_for(
    command: c.Command, recipient: Literal["sender", "anyone", "holder"] | None = None
) -> Message:
    """Embedded, a command's process executes only its own runs and their children, but keeps any books."""
    if recipient is None:
        if isinstance(command, c.Admit | c.ChildEnded):
            recipient = "holder"
        else:
            keeps_books = isinstance(command, c.Enlist | c.ReportRun | c.FarSideCommand)
            recipient = "anyone" if keeps_books else "sender"
    return Message(command.workflow, command.stream, encode_command(command), recipient)
