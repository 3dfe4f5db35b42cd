"""Refused requests, below the list of workflows."""

from ...operations.wording.narration import counted
from ...operations.workflows.refusals import Refusal
from .fields import moment


def refusal_line(workflow: str, refusal: Refusal) -> str:
    webhook = "/".join(filter(None, (workflow, refusal["trigger"])))
    return (
        f"{webhook} has refused {counted(refusal['requests'], 'request')} ({refusal['cause']}), "
        f"last at {moment(refusal['lastAt'])}. {refusal['meaning']}"
    )
