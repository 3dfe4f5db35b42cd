"""Restate and DBOS, on the same workloads. They run in an environment of their own."""
