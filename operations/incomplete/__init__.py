"""Incomplete executions: looking at their records, and resuming or discarding them."""

from .orders import RecordOrders
from .records import Records


class IncompleteExecutions(Records, RecordOrders):
    """Any record may be named by a unique prefix of its id."""
