"""Between the core's opaque values and the data that nodes work on."""
