"""The operator's console: pages rendered on the server, which a little JavaScript keeps up to date."""
