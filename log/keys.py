"""The data keys, which are kept in the payload store, and the reading of what they encrypt.

Keys are made a ring at a time, so that few runs wait for a write. A ring is one file of keys end to end, and
a destroyed key is zeros there.
"""

import asyncio
import hmac
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from threading import Lock
from typing import Protocol

from ..core.commands import Command, SealedCommand
from ..core.data_keys import KEY_NAME, DataKey
from ..core.errors import CorruptLogError, UnreachableError
from ..core.events import Event
from ..schemas.codec import decode_chained, key_name_in, unsealed
from .interface import ErasedPayloadError

DISGUISES = "disguises"
TRUSTED_SECONDS = 1.0
"""For how long a process goes by a ring that it has read. So long after it is destroyed, no key is in use."""

_KEY_BYTES = 32
_RING_KEYS = 256
_RINGS_KEPT = 1024
_DESTROYED = bytes(_KEY_BYTES)


class Shelf(Protocol):
    """Bytes by path. Its calls block, and return once what they did is durable."""

    def read(self, path: str) -> bytes | None: ...

    def write(self, path: str, content: bytes) -> None: ...

    def change(self, path: str, edit: Callable[[bytes | None], bytes]) -> None:
        """No other change to the path comes between the reading and the writing."""

    def delete_folder(self, name: str) -> None: ...

    def keeps_versions(self) -> bool:
        """Whether what is changed or deleted stays, as an old version."""


class Keys:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._making, self._saving = Lock(), Lock()
        self._unused: list[DataKey] = []
        self._ring_keys = 1  # grows, so that a short command wastes none
        self._unsaved: dict[str, bytes] = {}
        self._read: dict[str, tuple[float, bytes]] = {}
        self._lasting: dict[str, bytes | None] = {}
        self._disguise = b""

    # Making

    def new(self) -> DataKey:
        """Nothing may be stored under it before `save`."""
        with self._making:
            if not self._unused:
                ring, count = secrets.token_hex(10), self._ring_keys
                content = self._unsaved[ring] = secrets.token_bytes(count * _KEY_BYTES)
                names = (f"key-{ring}{place:02x}" for place in range(count))
                self._unused = [key for name in names if (key := _key_in(content, name))]
                self._ring_keys = min(4 * count, _RING_KEYS)
            return self._unused.pop()

    def save(self) -> None:
        with self._saving:
            for ring, content in self._unsaved.copy().items():
                self._shelf.write(_path(ring), content)
                del self._unsaved[ring]

    async def saved(self) -> None:
        if self._unsaved:
            await asyncio.to_thread(self.save)

    async def made(self) -> DataKey:
        key = self.new()
        await self.saved()
        return key

    def own(self, name: str) -> str:
        """A lasting key of the installation's, made by whoever asks first. No event can refer to it."""
        while (key := self.known(name)) is None:
            self._shelf.change(f"keys/{name}", lambda theirs: theirs or secrets.token_hex().encode())
        return key

    def known(self, name: str) -> str | None:
        """Such a key never changes, so it is read only until it has been found."""
        content = self._lasting[name] = self._lasting.get(name) or self._shelf.read(f"keys/{name}")
        return content.decode() if content else None

    async def prepare_disguises(self) -> None:
        self._disguise = self._disguise or (await asyncio.to_thread(self.own, DISGUISES)).encode()

    def disguised(self, text: str) -> str:
        assert self._disguise, "it has not been prepared"
        return hmac.digest(self._disguise, text.encode(errors="surrogatepass"), "sha256")[:16].hex()

    # Finding

    def get(self, name: str, *, afresh: bool = False) -> DataKey | None:
        """None if it has been destroyed. This blocks."""
        ring = _ring_of(name)
        if afresh:
            self._read.pop(ring, None)
        return _key_in(self._at_hand(ring) or self._fetch(ring), name)

    async def find(self, names: Iterable[str]) -> dict[str, DataKey]:
        """Those of them that have not been destroyed."""
        ring_of = {name: _ring_of(name) for name in set(names)}
        rings = {ring: self._at_hand(ring) or b"" for ring in set(ring_of.values())}
        if lacking := [ring for ring, content in rings.items() if not content]:
            fetched = await asyncio.gather(*(asyncio.to_thread(self._fetch, ring) for ring in lacking))
            rings.update(zip(lacking, fetched, strict=True))
        return {name: key for name, ring in ring_of.items() if (key := _key_in(rings[ring], name))}

    def _at_hand(self, ring: str) -> bytes | None:
        read_at, content = self._read.get(ring, (0.0, None))
        return self._unsaved.get(ring) or (content if time.monotonic() - read_at < TRUSTED_SECONDS else None)

    def _fetch(self, ring: str) -> bytes:
        began_at = time.monotonic()
        if (content := self._shelf.read(_path(ring))) is None:
            raise UnreachableError(
                f"The keys in {_path(ring)} are missing from {self._shelf}. Put that file back. If it is "
                "lost for good, put an empty one in its place, and its runs count as erased."
            )
        if len(self._read) >= _RINGS_KEPT:
            self._read.clear()
        self._read[ring] = began_at, content
        return content

    async def of_events(self, stored: Iterable[bytes]) -> dict[str, DataKey]:
        """What `decode_event` needs to give these with their data."""
        names = [name for data in stored if (name := key_name_in(data))]
        return await self.find(names) if names else {}

    async def events(self, stored: Sequence[bytes]) -> list[Event]:
        keys = await self.of_events(stored)
        return [decode_chained(data, keys)[0] for data in stored]

    async def opened(self, sealed: Command) -> Command:
        if not isinstance(sealed, SealedCommand):
            return sealed
        keys = await self.find(sealed.key_names)
        if not keys or len(keys) < len(sealed.key_names):
            raise ErasedPayloadError("The data of the command has been erased.")
        return unsealed(sealed, keys)

    # Destroying

    def destroy(self, names: Collection[str]) -> None:
        """The keys, and then the large values that they encrypt. To do it again changes nothing."""
        by_ring: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            by_ring[_ring_of(name)].append(name)
        for ring, own in by_ring.items():
            content = self._fetch(ring)
            if any(_key_in(content, name) for name in own):
                self._shelf.change(_path(ring), partial(_without, own))
            self._read.pop(ring, None)
        for name in names:
            self._shelf.delete_folder(name)

    async def outlast_destruction(self) -> bool:
        return await asyncio.to_thread(self._shelf.keeps_versions)


def _path(ring: str) -> str:
    return f"keys/rings/{ring}"


def _ring_of(name: str) -> str:
    # Names are read from the log, which others may be able to write to, and become paths.
    if not (parts := KEY_NAME.fullmatch(name)):
        raise CorruptLogError(f"{name[:200]!r} is not the name of a key.")
    return parts[1]


def _span(name: str) -> slice:
    start = int(name[-2:], 16) * _KEY_BYTES
    return slice(start, start + _KEY_BYTES)


def _key_in(ring: bytes, name: str) -> DataKey | None:
    secret = ring[_span(name)]
    return DataKey(name, secret.hex()) if secret and secret != _DESTROYED else None


def _without(names: Iterable[str], ring: bytes | None) -> bytes:
    rest = bytearray(ring or b"")
    for name in names:
        rest[_span(name)] = bytes(len(rest[_span(name)]))
    return bytes(rest)
