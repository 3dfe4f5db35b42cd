"""Runs: starting them, watching them, and acting on them."""

from .orders import RunOrders
from .progress import RunProgress
from .steps import RunSteps


class Runs(RunOrders, RunSteps, RunProgress):
    """Any run may be named by a unique prefix of its id."""
