"""The `http-request` node."""

from typing import Annotated, Any

import httpx
from pydantic import Field

from ...interface import Context, FilePath
from ...storage.access import Access
from ...storage.storage import Writer, write_file
from ..files.data import paths_only
from ..files.names import disposition_name, safe_name
from ..network import media_type_of
from .config import RequestConfig, Upload, request_node
from .content import Content, content_of
from .exchange import Exchange, in_memory
from .responses import chunks_of, read_receipt

_READS = ("GET", "HEAD", "OPTIONS")


class HttpRequestConfig(Access, RequestConfig):
    file: Annotated[FilePath | None, paths_only("`body` or `form`")] = None
    """A file to upload: the whole body or, beside `form`, its field `file`."""
    # Apart from `form`, so that data which fills a form can never name a file to send.
    files: Annotated[dict[str, FilePath | Upload], paths_only("`form`")] = Field(default_factory=dict)
    """Files for a multipart form, by field: a path, or `{path, filename, contentType}`."""
    save_to: FilePath | None = None
    """A file, or a folder ending in `/`, to stream a 2xx response into. `body` is then `{path, size}`."""
    overwrite: bool = True
    """Whether `saveTo` may replace a file. In a folder, a taken name gets a number instead."""


@request_node("http-request", passes_key=True)
async def http_request(config: HttpRequestConfig, context: Context) -> dict[str, Any]:
    """Send an HTTP request, and emit `{status, headers, body}`. A JSON body is parsed."""

    async def read(response: httpx.Response) -> dict[str, Any]:
        # The page that comes with an accepted 404 must not take the place of a good file.
        if not response.is_success:
            return await read_receipt(response)
        if config.save_to is None:
            return await (in_memory if config.method in _READS else read_receipt)(response)
        name = _name(response) if config.save_to.endswith("/") else None
        overwrite = config.overwrite and name is None
        written = await write_file(
            config.save_to, chunks_of(response), config, overwrite, name, Writer.of(context)
        )
        return {"body": {"path": written.path, "size": written.size}}

    if config.file is not None and config.form is None and not config.files and not config.multipart:
        content = Content(media_type_of(config.file), (config.file,), config)
    else:
        files = config.files if config.file is None else {**config.files, "file": config.file}
        uploads = {name: Upload(path=each) if isinstance(each, str) else each for name, each in files.items()}
        content = await content_of(config, uploads, config)
    return (await Exchange(config, context).send(content=content, read=read)).output


def _name(download: httpx.Response) -> str:
    stated = disposition_name(download.headers.get("content-disposition", ""))
    return stated or safe_name(download.request.url.path) or "download"
