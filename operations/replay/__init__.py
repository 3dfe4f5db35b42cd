"""Replaying a run: to one of its events, or under another definition."""

from .snapshots import Snapshots
from .trials import Trials


class Replays(Snapshots, Trials):
    """No replay changes anything."""
