"""Read models made from the log, on Postgres or SQLite."""
