"""The rules of a workflow: its deployments, its firings, missed runs and alerts, and the line of its runs."""
