"""The bounds that both logs enforce."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from ..core.errors import RefusedError
from .interface import COMMIT_LIMIT_BYTES, Commit, CommitUnknownError, Message, Record

PAGE_COUNT = 1000
"""The most commands in one delivery, and the most events in one page of a history."""

_LIMIT = f"{COMMIT_LIMIT_BYTES // 1024**2} MB"


def check_messages(messages: Sequence[Message]) -> None:
    if any(len(message.data) > COMMIT_LIMIT_BYTES for message in messages):
        raise RefusedError(f"A command may not be larger than {_LIMIT}.", "too-large")


def size_bytes(records: Iterable[Record]) -> int:
    return sum(map(len, map(attrgetter("data"), records)))


def check_commit(commit: Commit) -> None:
    if size_bytes(commit.records) > COMMIT_LIMIT_BYTES:
        raise CommitUnknownError(f"A commit may not be larger than {_LIMIT}.")
