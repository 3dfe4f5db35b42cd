"""Where an attempt goes: the connection that it names, and the far side that its config comes to."""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from ..core.origins import alias_of, origin_of
from ..expressions.template import compile_template
from ..nodes.interface import NodeError
from ..nodes.jsontext import decode
from .attempt import Attempt
from .configs import Resolver, resolver
from .values.reader import WouldBlock

_PASSWORD = re.compile(r"^([^/]*//[^/?#:]*):[^/?#]*@")
_ALIASES_KEPT = 1024

_origin_of = lru_cache(maxsize=1024)(origin_of)
_aliases: dict[str, str] = {}


@lru_cache(maxsize=1024)
def _resolver(text: str) -> Resolver:
    """Its keys are those of a request, so a value in its URL is percent-encoded."""
    from ..nodes.builtin.http.single import http_request  # slow to import

    return resolver(compile_template(text), decode(text), http_request)


def on_connection(attempt: Attempt, data: Any, shown: Any) -> tuple[Any, Any]:
    """The step's config with what its connection adds, and what may be recorded of that."""
    task, declared = attempt.task, attempt.node_config.declared
    if task.connection is None:
        message = f"no connection '{task.action.connection}' is deployed; deploy the file that defines it"
        raise NodeError("config", "UNKNOWN_CONNECTION", message)
    if declared.on_connection is None:
        raise NodeError("config", "BAD_CONNECTION", f"{declared.slug} cannot use a connection")
    settings, shown_settings = _resolver(task.connection.config)(attempt.scope)
    attempt.connection_url = settings["url"]
    merged = declared.on_connection(data, settings)
    if not attempt.scope.concealed:
        return merged, merged
    try:
        return merged, declared.on_connection(shown, shown_settings)
    except Exception:  # it need not expect a mask in the place of a URL
        return merged, shown


def far_side_of(attempt: Attempt, config: BaseModel) -> str | None:
    """The name under which it is recorded. The attempt is told the origin itself."""
    if (connection := attempt.task.connection) is not None:
        attempt.origin = connection.far_side
        return connection.far_side
    url = attempt.node_config.declared.far_side_for(config, attempt)
    if url is None or (origin := _origin_of(_head(url))) is None:
        return None
    attempt.origin, scrubber = origin, attempt.keyring.scrubber
    if not scrubber.may_find(url) and "@" not in url:
        return origin
    # As in messages, the host is no secret where a password stands beside it.
    shown, host = scrubber.prose(_PASSWORD.sub(r"\1@", url)), urlsplit(url.strip()).netloc.rpartition("@")[2]
    return origin if host in shown else _alias(origin, attempt.reader.quick)


def _head(url: str) -> str:
    """Without its path, which is seldom the same twice."""
    return "/".join(url.split("/", 3)[:3])


def _alias(origin: str, quick: bool) -> str:
    if (alias := _aliases.get(origin)) is None:
        if quick:
            raise WouldBlock
        if len(_aliases) >= _ALIASES_KEPT:
            _aliases.clear()
        alias = _aliases[origin] = alias_of(origin)
    return alias
