"""Reads a workflow file, checks it, and makes its plan."""
