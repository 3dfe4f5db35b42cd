"""Where events, commands and large values are kept: Kafka or SQLite, and the payload store."""
