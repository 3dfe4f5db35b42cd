"""The `sql` node, on Postgres."""
