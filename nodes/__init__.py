"""The node interface, expressions, the catalog, and the compiler of workflow files."""
