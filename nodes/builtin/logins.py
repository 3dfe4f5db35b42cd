"""A connection for a node that takes its server and its login as one URL."""

import re
from collections.abc import Callable
from urllib.parse import quote

from ..interface import NodeError, RawConfig

_UP_TO_THE_HOST = re.compile(r"(?<=://)([^/?#]*@)?")


def url_from_connection(key: str) -> Callable[[RawConfig, RawConfig], RawConfig]:
    """An `on_connection` that fills in this key, with `auth.basic` as the login."""

    def on_connection(config: RawConfig, connection: RawConfig) -> RawConfig:
        if key in config:
            raise NodeError("config", "BAD_CONFIG", f"the connection gives `{key}`; leave it out")
        url, auth = connection["url"], connection.get("auth") or {}
        if connection.get("headers") or auth.get("bearer") or auth.get("oauth2"):
            message = f"this connection is for HTTP; one for `{key}` has no `headers`, and only `auth.basic`"
            raise NodeError("config", "BAD_CONNECTION", message)
        if basic := auth.get("basic"):
            login = (
                (basic["username"], basic.get("password", ""))
                if isinstance(basic, dict)
                else str(basic).partition(":")[::2]
            )
            url = _UP_TO_THE_HOST.sub(":".join(quote(str(part), safe="") for part in login) + "@", url, 1)
        return {**config, key: url}

    return on_connection
