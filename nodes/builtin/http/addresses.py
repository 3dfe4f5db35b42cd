"""URLs: reading them, adding a query, and naming them in messages."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote_plus, urlencode

import httpx

from ....expressions.data import as_text
from ...interface import NodeError

Origin = tuple[str, str, int | None]


def parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = (base.join(text.strip()) if base else httpx.URL(text.strip())).copy_with(fragment=None)
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("it must begin with http:// or https:// and a host")
        if not 0 <= (url.port or 0) <= 65535:
            raise ValueError("its port is out of range")
    except (httpx.InvalidURL, ValueError) as error:
        raise NodeError("config", "BAD_URL", f"the URL cannot be used: {error}") from error
    return url


def origin(url: httpx.URL) -> Origin:
    return url.scheme, url.host, url.port


def shares_credentials(first: httpx.URL, other: httpx.URL) -> bool:
    """Whether what was meant for `first` may go to `other`: the same origin, or its upgrade to TLS."""
    upgraded = first.port is None and origin(other) == ("https", first.host, None)
    return upgraded or origin(first) == origin(other)


def shown(url: httpx.URL) -> str:
    """The URL less its user, password and query, which is where credentials hide."""
    return f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode().partition('?')[0]}"


def members(fields: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Of a query or a form, where a list repeats its name and null is left out."""
    return [
        (name, each)
        for name, value in fields.items()
        for each in (value if isinstance(value, list) else [value])
        if each is not None
    ]


def with_query(url: httpx.URL, query: Mapping[str, Any]) -> httpx.URL:
    """The URL's other parameters stay byte for byte, since a signature may cover them."""
    added = [(name, as_text(value)) for name, value in members(query)]
    if not added:
        return url
    replaced = {name for name, _ in added}
    own = url.query.decode().split("&")
    kept = [pair for pair in own if pair and unquote_plus(pair.partition("=")[0]) not in replaced]
    try:
        return url.copy_with(query="&".join([*kept, urlencode(added, quote_via=quote)]).encode())
    except (httpx.InvalidURL, ValueError) as error:
        raise NodeError("data", "BAD_URL", f"the query cannot be sent: {error}", effect="none") from error
