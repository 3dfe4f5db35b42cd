"""The `mulligan` command."""
