"""The rules of Mulligan, free of I/O, clocks and randomness."""
