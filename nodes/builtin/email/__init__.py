"""The `send-email` node."""

from .delivery import send_email

__all__ = ["send_email"]
