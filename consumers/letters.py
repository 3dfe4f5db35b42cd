"""Addresses a command for the log."""

from typing import Literal

from ..core import commands as c
from ..log.interface import Letter
from ..schemas.codec import encode_command


def letter_for(command: c.Command, taker: Literal["sender", "anyone", "holder"] | None = None) -> Letter:
    """Embedded, a command's process executes only its own runs and their children, but keeps any books."""
    if taker is None:
        if isinstance(command, c.Admit | c.ChildEnded):
            taker = "holder"
        else:
            taker = "anyone" if isinstance(command, c.Enlist | c.ReportRun) else "sender"
    return Letter(command.workflow, command.stream, encode_command(command), taker)
