"""How a node says that it has failed, and what the far side may have done."""

from collections.abc import Mapping
from typing import Any, get_args

from ...core.errors import MulliganError
from ...core.failure import Effect, Kind

GIVEN_UP_STATUSES = (408, 499)
"""Middleware and proxies answer so when they stop waiting for a handler, which may well go on."""


def is_refusal(status: int) -> bool:
    """Whether an HTTP status proves that the server did not act."""
    return 400 <= status < 500 and status not in GIVEN_UP_STATUSES


class NodeError(MulliganError):
    """A failure that a node has classified.

    `effect` is `none` only where the far side provably did nothing. Left out, it is `none` after a refusal
    (`auth`, `config`, `rate-limit`, or a 4xx `status` but 408 and 499) and `unknown` otherwise.
    An `expected` failure goes straight to a wired `error` port, and a `final` one is not retried.
    The kind `stopped` fails the whole run.

    `unavailable` says that the far side is down or out of reach. Left out, it is true of the kinds
    `connection` and `timeout`, and of a `status` from 502 to 504 that is no `rate-limit`.
    `far_side` is a URL of where the failure came from, if that may not be the one that the node declares.
    """

    def __init__(
        self,
        kind: Kind,
        code: str,
        message: str,
        *,
        status: int | None = None,
        effect: Effect | None = None,
        details: Mapping[str, Any] | None = None,
        retry_after_seconds: float | None = None,
        expected: bool = False,
        final: bool = False,
        unavailable: bool | None = None,
        far_side: str | None = None,
    ) -> None:
        if kind not in get_args(Kind):
            raise ValueError(f"{kind!r} is not a kind of failure; use one of {', '.join(get_args(Kind))}")
        if effect not in (None, *get_args(Effect)):
            raise ValueError(f"{effect!r} is not an effect; use none or unknown")
        super().__init__(message)
        refused = kind in ("auth", "config", "rate-limit") if status is None else is_refusal(status)
        self.kind: Kind = kind
        self.code = code
        self.message = message
        self.status = status
        self.effect: Effect = effect or ("none" if refused else "unknown")
        self.details = details or {}
        self.retry_after_seconds = retry_after_seconds
        self.expected = expected
        self.final = final
        if unavailable is None:
            unavailable = kind in ("connection", "timeout") or (
                status in (502, 503, 504) and kind != "rate-limit"
            )
        self.unavailable = unavailable
        self.far_side = far_side


def too_large(what: str, effect: Effect = "none") -> NodeError:
    """The failure for a value past `VALUE_LIMIT_BYTES`."""
    message = f"{what} is larger than 64 MB, the limit for a value that one step holds in memory"
    return NodeError("data", "VALUE_TOO_LARGE", message, effect=effect)
