"""Objects in an S3 bucket. A folder is a prefix that some key has."""

import asyncio
import os
import re
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import lru_cache
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

from ...core.failure import Effect, Kind
from ..interface import NodeError
from .access import S3Access
from .location import Location, bad_path
from .place import CHUNK_BYTES, CLEANUP_SECONDS, Entry, MissingError, NameTakenError, Place, Source

_PART_BYTES = 16 * 1024 * 1024  # an upload has at most 10,000 parts
_COPY_LIMIT_BYTES = 5 * 1000**3  # of one request that copies within S3

# The codes whose meaning differs from that of their HTTP status.
_CODES: dict[str, Kind] = {
    "NoSuchBucket": "config",
    "InvalidBucketName": "config",
    "AuthorizationHeaderMalformed": "config",  # the wrong region
    "IllegalLocationConstraintException": "config",  # the same
    "RequestTimeTooSkewed": "config",
    "NotImplemented": "config",
    "ExpiredToken": "auth",
    "InvalidToken": "auth",
    "TokenRefreshRequired": "auth",
    "InvalidObjectState": "data",  # archived
    "IncompleteBody": "connection",
    "BadDigest": "connection",
    "NoSuchUpload": "server",
    "RequestTimeout": "timeout",
    "SlowDown": "rate-limit",
    "OperationAborted": "server",
    "ConditionalRequestConflict": "server",
}
_STATUSES: dict[int, Kind] = {401: "auth", 403: "auth", 408: "timeout", 429: "rate-limit"}


@contextmanager
def _classified(location: Location, effect: Effect = "none") -> Iterator[None]:
    """`effect` is that of a request which was sent and not refused."""
    try:
        yield
    except (BaseError, OSError) as error:
        raise _failure(location, str(error), effect) from None


def _failure(location: Location, text: str, effect: Effect) -> NodeError:
    """obstore gives the status and S3's error code only as text."""
    summary, _, debug = text.partition("\n\nDebug source:")
    if answer := re.search(r"status code: (\d{3}) ([^:]*)", summary):
        status = int(answer[1])
        parts = dict(re.findall(r"<(Code|Message)>([^<]*)<", summary))
        code = parts.get("Code", "")
        if status == 404 and code in ("", "NoSuchKey"):
            return MissingError(location)
        kind = _CODES.get(code) or _STATUSES.get(status, "server" if status >= 500 else "data")
        return NodeError(
            "config" if status < 400 else kind,
            re.sub(r"(?<=[a-z])(?=[A-Z])", "_", code).upper() or f"HTTP_{status}",
            f"{location}: {parts.get('Message', answer[2])}",
            status=status,
            effect=effect if status >= 500 else "none",
        )
    if "redirect" in summary:
        return NodeError("config", "WRONG_REGION", f"{location}: the bucket is in another region")
    if "InvalidCertificate" in debug:
        return NodeError("config", "BAD_CERTIFICATE", f"{location}: the server's certificate is not trusted")
    if "kind: Connect," in debug:
        return NodeError("connection", "CONNECTION_FAILED", f"{location}: {summary}", effect="none")
    if "HttpError" in debug:
        return NodeError("connection", "CONNECTION_LOST", f"{location}: {summary}", effect=effect)
    return NodeError("unexpected", "S3_ERROR", f"{location}: {summary}", effect=effect)


async def connect(bucket: Location, access: S3Access) -> Place:
    variables = os.environ
    settings: dict[str, str | None] = {
        "endpoint": access.endpoint or variables.get("AWS_ENDPOINT_URL") or variables.get("AWS_ENDPOINT"),
        "region": access.region,
    }
    if access.anonymous:
        settings["skip_signature"] = "true"
    else:
        keys = {
            name: getattr(access, name) for name in ("access_key_id", "secret_access_key", "session_token")
        }
        if not any(keys.values()):
            keys = {name: variables.get(f"AWS_{name.upper()}") for name in keys}
        # Left without keys, obstore would go and ask the network for an instance's credentials.
        if not (keys["access_key_id"] and keys["secret_access_key"]):
            message = (
                f"no credentials for {bucket}: set `s3.accessKeyId` and `s3.secretAccessKey`, "
                "or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
            raise NodeError("config", "NO_CREDENTIALS", message)
        settings |= {name: value and value.strip() for name, value in keys.items()}
    if settings["endpoint"] and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", settings["endpoint"]):
        raise NodeError("config", "BAD_ENDPOINT", "the S3 endpoint must be a URL such as https://s3.example")
    try:
        given = {name: value for name, value in settings.items() if value}
        return S3Place(await asyncio.to_thread(_store, bucket.host, **given))
    except BaseError as error:
        raise NodeError("config", "S3_ERROR", f"{bucket}: {str(error).splitlines()[0]}") from None


@lru_cache(maxsize=32)
def _store(bucket: str, **settings: Any) -> S3Store:
    return S3Store(
        bucket,
        copy_if_not_exists="multipart",
        # Retries and the deadline are the step's. By default a whole download would have 30 seconds.
        retry_config={"max_retries": 0},
        client_options={"timeout": "7200s", "allow_http": settings.get("endpoint", "").startswith("http://")},
        **settings,
    )


class S3Place(Place):
    """A draft of up to one part stays in memory, so that a small file costs one conditional request."""

    def __init__(self, store: S3Store) -> None:
        self._store = store
        self._drafts: dict[str, bytes] = {}

    async def stat(self, location: Location) -> Entry | None:
        if location.path in self._drafts:
            return Entry(location.name, len(self._drafts[location.path]))
        if not (key := _key(location)):
            return Entry("", is_folder=True)
        try:
            with _classified(location):
                found = await self._store.head_async(key)
        except MissingError:
            return Entry(location.name, is_folder=True) if await self._is_prefix(location) else None
        except NodeError as error:
            # The answer to a HEAD has no body, so an expired token or a wrong region is a bare 400.
            if error.status == 400:
                await self._is_prefix(location)  # fails too, and says why
            raise
        return Entry(location.name, found["size"], found["last_modified"].timestamp())

    async def _is_prefix(self, location: Location) -> bool:
        with _classified(location):
            return bool(await anext(self._store.list(_key(location), chunk_size=1), None))

    async def entries(self, folder: Location, wanted: Callable[[str], bool]) -> list[Entry]:
        with _classified(folder):
            listing = await self._store.list_with_delimiter_async(_key(folder))
        return [
            Entry(name, each["size"], each["last_modified"].timestamp())
            for each in listing["objects"]
            # Consoles make a folder by storing an empty object under its own name.
            if each["path"] != _key(folder) and wanted(name := each["path"].rpartition("/")[2])
        ]

    @asynccontextmanager
    async def read(self, location: Location) -> AsyncIterator[Source]:
        async def chunks() -> AsyncIterator[bytes]:
            with _classified(location):
                async for chunk in response.stream(CHUNK_BYTES):
                    yield bytes(chunk)

        with _classified(location):
            response = await self._store.get_async(_key(location))
        yield Source(location.name, response.meta["size"], chunks())

    async def create(self, location: Location, chunks: AsyncIterable[bytes], permissions: int | None) -> None:
        rest, start = aiter(chunks), bytearray()
        async for chunk in rest:
            start += chunk
            if len(start) > _PART_BYTES:
                return await self._upload(location, start, rest)
        self._drafts[location.path] = bytes(start)
        return None

    async def _upload(self, location: Location, start: bytearray, rest: AsyncIterator[bytes]) -> None:
        """obstore aborts a multipart upload if its input raises, but not if it is cancelled."""
        queue: asyncio.Queue[bytes | None] = asyncio.Queue(1)
        queue.put_nowait(bytes(start))
        start.clear()
        abandoned = False

        async def pump() -> None:
            async for chunk in rest:
                await queue.put(chunk)
            await queue.put(None)

        async def parts() -> AsyncIterator[bytes]:
            while (chunk := await queue.get()) is not None and not abandoned:
                yield chunk
            if abandoned:
                raise InterruptedError

        async def put() -> None:
            with _classified(location.parent):
                await self._store.put_async(
                    _key(location), parts(), chunk_size=_PART_BYTES, max_concurrency=2
                )

        pumping, upload = asyncio.create_task(pump()), asyncio.create_task(put())
        try:
            done, _ = await asyncio.wait((pumping, upload), return_when=asyncio.FIRST_EXCEPTION)
            for task in done:
                task.result()
        finally:
            abandoned = True
            pumping.cancel()
            if queue.empty():
                queue.put_nowait(None)
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    asyncio.gather(pumping, upload, return_exceptions=True), CLEANUP_SECONDS
                )

    async def append(self, location: Location, content: bytes) -> int:
        raise NodeError("config", "UNSUPPORTED", f"{location}: S3 cannot append to an object")

    async def rename(self, source: Location, target: Location, overwrite: bool) -> None:
        draft = self._drafts.get(source.path)
        if draft is None:
            if not (entry := await self.stat(source)):
                raise MissingError(source)
            if entry.size > _COPY_LIMIT_BYTES:
                if not overwrite and await self.stat(target):
                    raise NameTakenError(target)
                async with self.read(source) as large:
                    await self._upload(target, bytearray(), large.chunks)
                return await self._remove_moved(source)
        with _classified(target, "unknown"):
            try:
                if draft is None:
                    await self._store.copy_async(_key(source), _key(target), overwrite=overwrite)
                else:
                    mode: Any = "overwrite" if overwrite else "create"
                    await self._store.put_async(_key(target), draft, mode=mode, use_multipart=False)
            except AlreadyExistsError:
                raise NameTakenError(target) from None
        return await self._remove_moved(source)

    async def _remove_moved(self, source: Location) -> None:
        try:
            await self.remove(source)
        except NodeError as error:
            error.effect = "unknown"  # the copy exists
            raise

    async def remove(self, location: Location) -> None:
        if self._drafts.pop(location.path, None) is None:
            with suppress(MissingError), _classified(location, "unknown"):
                await self._store.delete_async(_key(location))

    async def make_folder(self, folder: Location) -> None:
        """A prefix needs no making."""

    async def resolve(self, location: Location) -> str:
        return _key(location)

    async def close(self) -> None:
        self._drafts.clear()


def _key(location: Location) -> str:
    key = location.path.strip("/")
    if key and (re.search(r"[\x00-\x1f\x7f]", key) or {"", ".", ".."} & set(key.split("/"))):
        raise bad_path(f"{location}: a key cannot hold //, a control character, or . or .. as a folder")
    return key
