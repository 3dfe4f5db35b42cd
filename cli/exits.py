"""Exit statuses, which scripts depend on."""

from enum import IntEnum


class Exit(IntEnum):
    SUCCEEDED = 0
    FAILED = 1
    REFUSED = 2
    WARNING = 3
    CANCELLED = 4
    UNREACHABLE = 5
    # What a shell reports for a command that died of the signal.
    INTERRUPTED = 130
    READER_GONE = 141
    TERMINATED = 143


def exit_for_run(status: str) -> Exit:
    """A run that has not ended, as after `--detach`, has not failed."""
    endings = {"failed": Exit.FAILED, "warning": Exit.WARNING, "cancelled": Exit.CANCELLED}
    return endings.get(status, Exit.SUCCEEDED)
