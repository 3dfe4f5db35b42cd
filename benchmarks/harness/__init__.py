"""What the benchmarks share: stores, processes, load, counting and reports."""
