"""The core driven in memory on a virtual clock, for `run_workflow`, replay and the tests of the core."""
