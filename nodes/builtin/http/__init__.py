"""The nodes that speak HTTP, and the client that they share."""

from .pages import paginate
from .polling import poll
from .single import http_request

__all__ = ["http_request", "paginate", "poll"]
