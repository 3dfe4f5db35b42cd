"""The `send-email` node."""
