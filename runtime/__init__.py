"""Executes one attempt of a node: its config, its values, its secrets and its worker process."""
