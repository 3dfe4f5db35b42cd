"""The log in Apache Kafka. Importing this package loads aiokafka, so only those who use it do."""
