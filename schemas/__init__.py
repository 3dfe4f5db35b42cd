"""The Avro schemas of events and commands, their codec, and the hash chain."""
