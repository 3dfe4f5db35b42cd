"""Turns events into the rows of the projections."""
