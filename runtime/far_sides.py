"""Where an attempt goes: the connection that it names, and the far side that its config comes to."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from ..core.ids import derived_id
from ..core.origins import origin_of
from ..expressions.template import compile_template
from ..nodes.interface import NodeError
from ..nodes.jsontext import decode
from .attempt import Attempt
from .configs import Resolver, resolver

_origin_of = lru_cache(maxsize=1024)(origin_of)


@lru_cache(maxsize=1024)
def _resolver(text: str) -> Resolver:
    return resolver(compile_template(text), decode(text))


def on_connection(attempt: Attempt, data: Any, shown: Any) -> tuple[Any, Any]:
    """The step's config with what its connection adds, and what may be recorded of that."""
    task, declared = attempt.task, attempt.node_config.declared
    if task.connection is None:
        message = f"no connection '{task.action.connection}' is deployed; deploy the file that defines it"
        raise NodeError("config", "UNKNOWN_CONNECTION", message)
    if declared.on_connection is None:
        raise NodeError("config", "BAD_CONNECTION", f"{declared.slug} cannot use a connection")
    settings: tuple[Mapping[str, Any], Mapping[str, Any]] = _resolver(task.connection.config)(attempt.scope)
    attempt.connection_url = settings[0]["url"]
    merged = declared.on_connection(data, settings[0])
    if not attempt.scope.concealed:
        return merged, merged
    try:
        return merged, declared.on_connection(shown, settings[1])
    except Exception:  # it need not expect a mask in the place of a URL
        return merged, shown


def far_side_of(attempt: Attempt, config: BaseModel) -> str | None:
    if attempt.task.connection is not None:
        return attempt.task.connection.far_side
    named = attempt.node_config.declared.far_side
    url = named(config) if callable(named) else named
    origin = _origin_of(url) if url else None
    if origin is None or not attempt.scope.concealed or attempt.keyring.scrubber.prose(origin) == origin:
        return origin
    # It is recorded, and has to be told from others all the same.
    return f"{origin.partition(':')[0]}://secret-{derived_id('far-side', origin)[:8]}"
