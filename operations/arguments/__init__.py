"""What the requests of all nouns are made of, and how that is checked."""
