"""Where a process says how it is doing."""

import logging
from typing import Any


def logger() -> Any:
    """It writes through `logging`. Left to itself, structlog would print on a program's standard output."""
    import structlog  # slow to import, and most commands never need it

    return structlog.wrap_logger(logging.getLogger("mulligan"))
