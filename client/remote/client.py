"""The door to a server."""

import os
from collections.abc import AsyncGenerator, Collection
from ssl import SSLContext
from typing import Any, Self, cast

import httpx

from ...core.errors import RefusedError
from ..shapes import Event, Validation
from .audits import Analytics, Audits, Replays
from .connection import Connection
from .queues import IncompleteExecutions, MissedRuns
from .runs import Runs
from .wire import Definition, segment, source_of
from .workflows import Workflows


class RemoteClient:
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
        self._http = httpx.AsyncClient(
            base_url=f"{url.rstrip('/')}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            verify=tls or True,
        )
        self._connection = Connection(self._http)
        self.runs = Runs(self._connection)
        self.incomplete = IncompleteExecutions(self._connection)
        self.missed = MissedRuns(self._connection)
        self.workflows = Workflows(self._connection)
        self.audit = Audits(self._connection)
        self.replay = Replays(self._connection)
        self.analytics = Analytics(self._connection)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def validate(self, definition: Definition) -> Validation:
        """Check a definition against the server's nodes."""
        return cast(
            Validation, await self._connection.post("validate", definition=await source_of(definition))
        )

    async def nodes(self) -> list[dict[str, Any]]:
        return list((await self._connection.get("nodes"))["items"])

    async def node(self, slug: str) -> dict[str, Any]:
        return dict(await self._connection.get(f"nodes/{segment(slug)}"))

    async def schema(self) -> dict[str, Any]:
        return dict(await self._connection.get("schema"))

    def events(
        self,
        *,
        workflow: str | None = None,
        run: str | None = None,
        node: str | None = None,
        types: Collection[str] = (),
        from_start: bool = False,
    ) -> AsyncGenerator[Event, None]:
        """The log's events from the first look on, each once, also across a restart of the server."""
        only = {"workflow": workflow, "run": run, "node": node, "type": [*types]}
        return self._connection.stream("events", **only, fromStart=from_start)
