"""Checks of the log, the payload store and the projections against one another."""
