"""The filters, tests and methods that expressions may use. Each module adds its own to the registers."""
