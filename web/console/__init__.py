"""The operator's console: pages rendered on the server, which a little JavaScript keeps up to date."""

from .site import console_app

__all__ = ["console_app"]
