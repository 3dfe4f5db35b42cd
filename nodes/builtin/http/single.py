"""The `http-request` node."""

from typing import Any

import httpx

from ...interface import Context, FilePath, node
from ...storage.access import Access
from ...storage.transfers import write_file
from .config import RequestConfig, check_request, repeats_safely
from .exchange import Exchange, in_memory
from .responses import chunks_of


class HttpRequestConfig(Access, RequestConfig):
    file: FilePath | None = None
    """A file to upload: the whole body or, beside `form`, its field `file`."""
    save_to: FilePath | None = None
    """A file, or a folder ending in `/`, to stream a 2xx response into. `body` is then `{path, size}`."""
    overwrite: bool = True
    """Whether `saveTo` may replace a file. In a folder, a taken name gets a number instead."""


@node("http-request", timeout_seconds=60, repeatable=repeats_safely, passes_key=True, check=check_request)
async def http_request(config: HttpRequestConfig, context: Context) -> dict[str, Any]:
    """Send an HTTP request, and emit `{status, headers, body}`. A JSON body is parsed."""

    async def read(response: httpx.Response) -> dict[str, Any]:
        # The page that comes with an accepted 404 must not take the place of a good file.
        if config.save_to is None or not response.is_success:
            return await in_memory(response)
        name = None
        if config.save_to.endswith("/"):
            name = response.request.url.path.replace("\\", "/").rpartition("/")[2].strip(". ") or "download"
        overwrite = config.overwrite and name is None
        written = await write_file(config.save_to, chunks_of(response), config, overwrite, name)
        return {"body": {"path": written.path, "size": written.size}}

    return (await Exchange(config, context, config.file, config).send(read=read)).output
