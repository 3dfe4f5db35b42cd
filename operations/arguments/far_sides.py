"""From what a caller names to a connection or an origin."""

import re

from ...core.errors import RefusedError
from ...core.origins import origin_of
from ...core.spelling import did_you_mean, quoted
from ...service.store import Store


def is_origin(name: str) -> bool:
    return "://" in name


def far_side_and_seen(name: str) -> tuple[str, int | None]:
    """A URL may have an `@` of its own, so only one that digits follow to the end gives a `seq`."""
    pinned = re.fullmatch(r"(?s)(.+)@([0-9]{1,18})", name)
    return (pinned[1], int(pinned[2])) if pinned else (name, None)


async def far_side_named(store: Store, name: str) -> str:
    """The origin of a URL, or else the name of a connection that is deployed."""
    if is_origin(name):
        if (origin := origin_of(name)) is None:  # it may hold a password, so it is not repeated
            raise RefusedError("That URL has no origin, such as https://shop.example:8443.", "bad-input")
        return origin
    names = await store.projections.connections.names()
    if (name := name.rstrip("/")) in names:
        return name
    bare = re.split("[/?#]", name.rpartition("@")[2])[0]  # of a URL that lacks its scheme
    origins = [*await store.projections.connections.holds(), *await store.projections.connections.origins()]
    at_host = (origin for origin in origins if origin.partition("://")[2] == bare.lower())
    meant = did_you_mean(bare, names) or next((f"did you mean '{origin}'?" for origin in at_host), None)
    if meant:
        raise RefusedError(
            f"No connection {quoted(name if bare in names else bare)} is deployed; {meant}", "not-found"
        )
    others = f" Deployed: {', '.join(names[:20])}{' and more' if names[20:] else ''}." if names else ""
    advice = "An origin begins with its scheme, as in https://shop.example."
    raise RefusedError(f"No connection {quoted(bare)} is deployed.{others} {advice}", "not-found")
