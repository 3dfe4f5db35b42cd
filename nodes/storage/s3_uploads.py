"""An S3 object that is made of parts, and appears only when they are all there."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from xml.sax.saxutils import escape

from ...core.failure import Effect
from .location import Location
from .place import CLEANUP_SECONDS, finish, tidy
from .s3_requests import Bucket, Request, unproved

_PARTS_IN_FLIGHT = 2


class Upload:
    def __init__(self, bucket: Bucket, location: Location) -> None:
        self._bucket = bucket
        self._location = location
        self._id = ""
        self._parts: list[asyncio.Task[str]] = []  # each gives its part's ETag

    async def begin(self, headers: Mapping[str, str]) -> None:
        request = Request("POST", self._location, {"uploads": ""}, headers)
        result = await self._bucket.result(request, "InitiateMultipartUploadResult")
        self._id = result.findtext("UploadId", "")
        if not self._id:
            raise unproved(request)

    async def add(self, content: bytes) -> None:
        await self._start({}, content)

    async def add_copy(self, origin: Mapping[str, str]) -> None:
        await self._start(origin, b"")
        await self._parts[-1]

    async def _start(self, origin: Mapping[str, str], content: bytes) -> None:
        async def send() -> str:
            headers, document = await self._bucket.send(request)
            if not (tag := document.findtext("ETag") if origin else headers.get("etag")):
                raise unproved(request)
            return str(tag)

        if len(self._parts) >= _PARTS_IN_FLIGHT:
            await self._parts[-_PARTS_IN_FLIGHT]
        query = {"partNumber": str(len(self._parts) + 1), "uploadId": self._id}
        request = Request("PUT", self._location, query, origin, content)
        self._parts.append(asyncio.create_task(send()))

    async def complete(self, condition: Mapping[str, str], effect: Effect) -> None:
        parts = [
            f"<Part><PartNumber>{number}</PartNumber><ETag>{escape(await part)}</ETag></Part>"
            for number, part in enumerate(self._parts, 1)
        ]
        content = f"<CompleteMultipartUpload>{''.join(parts)}</CompleteMultipartUpload>".encode()
        headers = {"content-type": "application/xml", **condition}
        request = Request("POST", self._location, {"uploadId": self._id}, headers, content, effect)
        await self._bucket.result(request, "CompleteMultipartUploadResult")

    async def abort(self) -> None:
        for part in self._parts:
            part.cancel()
        await asyncio.gather(*self._parts, return_exceptions=True)
        if self._id:
            await self._bucket.send(Request("DELETE", self._location, {"uploadId": self._id}))


@asynccontextmanager
async def uploading(
    bucket: Bucket, location: Location, headers: Mapping[str, str] | None = None
) -> AsyncIterator[Upload]:
    """After a failure or cancel the parts are dropped, since they would be stored and billed."""
    upload = Upload(bucket, location)
    try:
        await finish(upload.begin(headers or {}), CLEANUP_SECONDS)
        yield upload
    except BaseException:
        await tidy(upload.abort())
        raise
