"""The text of a definition."""

from ...operations.workflows.answers import Revision
from ...operations.workflows.texts import WorkflowText
from ..terminal import out


def print_source(found: Revision | WorkflowText) -> None:
    """A file or a pipe gets the very text, so that it can be deployed or compared."""
    if out.is_terminal:
        out.lines([line.expandtabs()] for line in found["source"].splitlines())
    else:
        out.write(found["source"])
