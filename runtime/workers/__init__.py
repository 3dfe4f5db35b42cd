"""The processes in which plain `def` nodes run."""
