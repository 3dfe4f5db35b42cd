"""Settings, wiring, and the operations that every front end shares."""
