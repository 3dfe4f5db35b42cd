"""The addresses that `signal_url` gives. Whoever has one may answer one wait, and needs no token."""
