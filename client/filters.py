"""What the client's lists are filtered by."""

from ..projections.incomplete import IncompleteFilter
from ..projections.missed import MissedFilter
from ..projections.outages import OutageFilter
from ..projections.runs import RunFilter
from ..projections.signals import WaitFilter
from ..projections.steps import StepFilter

__all__ = ["IncompleteFilter", "MissedFilter", "OutageFilter", "RunFilter", "StepFilter", "WaitFilter"]
