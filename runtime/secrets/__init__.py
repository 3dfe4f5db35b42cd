"""Where secrets come from, and how they are kept out of all that is recorded."""
