"""Settings, and the wiring of the log, the projections and an engine."""
