"""An order acts only on what its sender saw.

`Order.seen` is the `seq` of the last event that the sender knew in the order's stream. What an order is about
(a run, a pass, a record, a missed run, a deployment) keeps the `seq` of its own last change.
"""

from .commands import Order
from .errors import RefusedError


def require_unchanged(order: Order, changed_seq: int, news: str) -> None:
    """`news` says what has happened, should the sender not know it."""
    if order.seen is not None and changed_seq > order.seen:
        raise _stale(news)


def require_count(seen: int | None, count: int, news: str) -> None:
    """An order of format version 1, which may be waiting in the log, has a count in place of `seen`."""
    if seen is not None and seen != count:
        raise _stale(news)


def _stale(news: str) -> RefusedError:
    return RefusedError(f"{news} in the meantime", "stale")
