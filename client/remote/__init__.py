"""The client's operations through a server's HTTP API, for programs with no access to the stores."""

import os
from ssl import SSLContext

import httpx

from ...core.errors import RefusedError
from ...operations.definitions import Text
from ...operations.nouns import Operations
from .connection import Connection

__all__ = ["RemoteClient", "Text"]


class RemoteClient(Operations):
    """Like `Client`, over HTTP. What it orders is recorded under its token's name.

    ```python
    async with RemoteClient("https://mulligan.example") as client:
        run = await client.runs.start("supplier-feed", {"day": "2025-03-01"})
        run = await client.runs.wait(run["id"])
    ```
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8400", token: str | None = None, *, tls: SSLContext | None = None
    ) -> None:
        """`token` is `MULLIGAN_TOKEN` unless given."""
        token = (token or os.environ.get("MULLIGAN_TOKEN", "")).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise RefusedError("Give a token in printable ASCII, or set MULLIGAN_TOKEN.", "bad-settings")
        if not url.startswith(("http://", "https://")):
            raise RefusedError("The server's URL must begin with http:// or https://.", "bad-settings")
        http = httpx.AsyncClient(
            base_url=f"{url.rstrip('/')}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            verify=tls or True,
        )
        super().__init__(Connection(http))
