"""What every kind of place can do. Failures are `NodeError`s, which name the location."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from typing import TypeVar

from ..interface import NodeError
from .location import Location

HIDDEN_PREFIX = ".mulligan-"
"""Begins the name of every draft, staged file and replaced file."""
CHUNK_BYTES = 1024 * 1024
CLEANUP_SECONDS = 0.8
"""How long a cancelled transfer waits for a server to remove its traces."""

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    size: int = 0
    modified: float = 0  # seconds since 1970
    is_folder: bool = False
    permissions: int | None = None

    @property
    def version(self) -> str:
        """Changes when the file is written or replaced."""
        return f"{self.size}@{self.modified}"


@dataclass(frozen=True, slots=True)
class Source:
    """A file that is open for reading."""

    name: str
    size: int
    chunks: AsyncIterator[bytes]


class NameTakenError(NodeError):
    def __init__(self, location: Location) -> None:
        message = f"{location} already exists; set `overwrite: true` to replace it"
        super().__init__("data", "FILE_EXISTS", message, effect="none")


class MissingError(NodeError):
    def __init__(self, location: Location) -> None:
        super().__init__("data", "FILE_NOT_FOUND", f"{location} does not exist", effect="none")


class NoRenameError(NodeError):
    """The place cannot rename this file, which may lie on another volume. A copy may still work."""

    def __init__(self, source: Location, target: Location, reason: str) -> None:
        message = f"cannot rename {source} to {target}: {reason}"
        super().__init__("data", "RENAME_REFUSED", message, effect="none")


def not_a_file(location: Location) -> NodeError:
    return NodeError("data", "NOT_A_FILE", f"{location} is not a file", effect="none")


class Place(ABC):
    """This machine, an SFTP server or a bucket."""

    @abstractmethod
    async def stat(self, location: Location) -> Entry | None: ...

    @abstractmethod
    async def entries(self, folder: Location, wanted: Callable[[str], bool]) -> list[Entry]:
        """The files, not folders, directly in a folder whose names are wanted."""

    @abstractmethod
    def read(self, location: Location) -> AbstractAsyncContextManager[Source]: ...

    @abstractmethod
    async def create(self, location: Location, chunks: AsyncIterable[bytes], permissions: int | None) -> None:
        """Write a draft, durably. If this fails the caller removes it. Errors of `chunks` pass unchanged."""

    @abstractmethod
    async def append(self, location: Location, content: bytes) -> int:
        """Add to the end of a file, which need not exist, and return its new size."""

    @abstractmethod
    async def rename(self, source: Location, target: Location, overwrite: bool) -> None:
        """Without `overwrite`, a target that exists at that very moment raises `NameTakenError`."""

    @abstractmethod
    async def remove(self, location: Location) -> None:
        """A file that is already gone is no failure."""

    @abstractmethod
    async def make_folder(self, folder: Location) -> None: ...

    @abstractmethod
    async def resolve(self, location: Location) -> str:
        """One spelling for all the paths that lead to a file that exists."""

    @abstractmethod
    async def close(self) -> None: ...


async def finish(work: Awaitable[Result], grace_seconds: float | None = None) -> Result:
    """Await work that a cancel must not tear. A cancel takes effect when it ends, or the grace does."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(Exception):
            await asyncio.wait_for(task, grace_seconds)
        raise


async def tidy(work: Awaitable[object]) -> None:
    """Clean up, briefly, without hiding the failure or cancel that made it necessary."""
    with suppress(NodeError, TimeoutError):
        await finish(asyncio.wait_for(work, CLEANUP_SECONDS))


def missing_extra(extra: str) -> NodeError:
    message = f"{extra}:// locations need the `{extra}` extra: in Mulligan's clone, pip install '.[{extra}]'"
    return NodeError("config", "EXTRA_MISSING", message)
