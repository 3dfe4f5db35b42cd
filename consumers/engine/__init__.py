"""The engine: it decides, commits, and only then acts."""
