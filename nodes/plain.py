"""Which types of node can serve as an `undo`, a `confirm` or a `reconcile`, and can have a `reconcile`."""

from .interface import NodeType

_WAIT_ON_A_TIMER = ("wait", "poll")


def is_plain(declared: NodeType) -> bool:
    """Whether it is one step that plays no part in the graph and waits on no timer."""
    return not declared.role and declared.slug not in _WAIT_ON_A_TIMER
