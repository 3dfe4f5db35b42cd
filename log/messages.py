"""Addresses a command for the log."""

from typing import Literal

from ..core import commands as c
from ..schemas.codec import encode_command
from .interface import Message

_KEEP_BOOKS = (c.Enlist, c.StandAside, c.ReportRun, c.ChangeClaim, c.FarSideCommand)


def message_for(
    command: c.Command, recipient: Literal["sender", "anyone", "holder"] | None = None
) -> Message:
    """Embedded, a command's process executes only its own runs and their children, but keeps any books."""
    if recipient is None:
        if isinstance(command, c.Admit | c.ChildEnded | c.AnswerClaim):
            recipient = "holder"
        else:
            recipient = "anyone" if isinstance(command, _KEEP_BOOKS) else "sender"
    return Message(command.workflow, command.stream, encode_command(command), recipient)
