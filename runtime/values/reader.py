"""Reads from the payload store through a cache that is bounded in bytes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

from ...log.interface import Payloads
from ...nodes.interface import too_large
from ..secrets.masks import Unseal

Content = TypeVar("Content")

_CACHE_BYTES = 64 * 1024 * 1024


class WouldBlock(BaseException):
    """The work needs I/O or time, and must be done again on a thread. No node or filter may catch it."""


class Cache:
    """What was read last. The newest entry stays whatever its size, since a loop will ask for it again."""

    def __init__(self, limit_bytes: int = _CACHE_BYTES) -> None:
        self._limit_bytes = limit_bytes
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = Lock()
        self.size_bytes = 0

    def get(self, key: Hashable) -> tuple[Any, int] | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry:
                self._entries.move_to_end(key)
            return entry

    def add(self, key: Hashable, content: Any, size_bytes: int) -> None:
        with self._lock:
            if key in self._entries:
                return
            while self._entries and self.size_bytes + size_bytes > self._limit_bytes:
                self.size_bytes -= self._entries.popitem(last=False)[1][1]
            self._entries[key] = content, size_bytes
            self.size_bytes += size_bytes


class Reader:
    """One attempt's way to stored values. While `quick`, it raises `WouldBlock` in place of any I/O.

    With `unseal` it gives the true data, and without it the data as it is shown, with masks.
    """

    __slots__ = ("allowance_bytes", "gave_rows", "pages", "parsed", "payloads", "quick", "unseal")

    def __init__(
        self, payloads: Payloads, pages: Cache | None = None, parsed: Cache | None = None, quick: bool = False
    ) -> None:
        self.payloads = payloads
        self.pages = pages or Cache(4 * 1024 * 1024)
        self.parsed = parsed  # whole values that attempts share, and so must never change
        self.quick = quick
        self.unseal: Unseal | None = None
        self.gave_rows = False
        self.allowance_bytes: int | None = None  # set while all the rows that are read stay in memory

    def read(self, key: str, parse: Callable[[bytes], Content], cache: Cache | None, growth: int) -> Content:
        """A payload, parsed into something about `growth` times its size."""
        if cache and (entry := cache.get(key)):
            cached: Content = entry[0]
            return cached
        if self.quick:
            raise WouldBlock
        stored = self.payloads.get(key)
        content = parse(stored)
        if cache:
            cache.add(key, content, len(stored) * growth)
        return content

    def spend(self, size_bytes: int) -> None:
        if self.allowance_bytes is not None:
            self.allowance_bytes -= size_bytes
            if self.allowance_bytes < 0:
                raise too_large("the list")
