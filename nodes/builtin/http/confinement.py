"""A request on a connection: its config, and the rule that keeps it below the connection's URL."""

import re
from urllib.parse import unquote

import httpx

from ...interface import NodeError, RawConfig
from .addresses import origin, parse_url, shown

_WHOLE_URL = re.compile(r"([a-z][a-z0-9+.-]*:)?[/\\]{2}", re.IGNORECASE)
# Some servers take a backslash for a slash, or drop blanks and whatever follows a semicolon or a NUL.
_CLIMB = re.compile(r"[/\\]\s*\.\.[\s.]*($|[/\\;?#\0])")
_DECODINGS = 4


def on_connection(config: RawConfig, connection: RawConfig, url_key: str = "url") -> RawConfig:
    merged = {**config, url_key: _joined(connection["url"], config.get(url_key))}
    if config.get("auth") is None and connection.get("auth") is not None:
        merged["auth"] = connection["auth"]
    own, shared = config.get("headers", {}), connection.get("headers") or {}
    if isinstance(own, dict):  # else the model says what is wrong
        names = {str(name).lower() for name in own}
        if "host" in names:
            raise _outside("a `Host` header would lead away from the connection; only that may have one")
        if shared:
            merged["headers"] = {name: shared[name] for name in shared if name.lower() not in names} | own
    return merged


def keep_below(base: httpx.URL, url: httpx.URL) -> None:
    """Raises unless the URL lies below `base`, however a server may read it."""
    root, path = _path(base).rstrip("/"), _path(url)
    if origin(url) != origin(base) or not f"{path}/".startswith(f"{root}/") or _climbs(path[len(root) :]):
        raise _outside(f"{shown(url)} is not below the URL of the connection")


def _joined(base: str, own: object) -> object:
    if not isinstance(own, str | int | None):
        return own
    if not base.strip().lower().startswith(("http://", "https://")):
        raise NodeError(
            "config", "BAD_CONNECTION", "the connection's URL must begin with http:// or https://"
        )
    path, root = "" if own is None else str(own).strip(), parse_url(base)
    if whole := _WHOLE_URL.match(path):
        # A far side's own link, such as the `Location` of a job, is a path that is spelled out.
        if not whole[1] or "${{" in path:
            raise _outside("on a connection, the URL is a path below the connection's, such as /orders")
        keep_below(root, link := parse_url(path))
        path = link.raw_path.decode()[len(_path(root).rstrip("/")) :]
    start, _, shared_query = base.strip().partition("#")[0].partition("?")
    path, _, own_query = path.partition("#")[0].partition("?")
    query = "&".join(filter(None, (shared_query, own_query)))
    url = (f"{start.rstrip('/')}/{path.removeprefix('/')}" if path else start) + (query and f"?{query}")
    if "${{" not in url:  # what is only known later is checked as it is sent
        keep_below(root, parse_url(url))
    return url


def _path(url: httpx.URL) -> str:
    return url.raw_path.decode().partition("?")[0]


def _climbs(path: str) -> bool:
    """Each proxy on the way may decode it once more."""
    for _ in range(_DECODINGS):
        path = unquote(path)
    return bool(_CLIMB.search(path)) or unquote(path) != path


def _outside(message: str) -> NodeError:
    return NodeError("data", "OUTSIDE_CONNECTION", message, effect="none")
