"""A run as it was at any event, and as it would have gone under another definition."""
