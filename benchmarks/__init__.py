"""Speed and memory, measured against targets. Run them with `make bench`."""
