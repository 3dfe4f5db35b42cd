"""The log in Apache Kafka. Importing this package loads aiokafka, so only those who use it do."""

from .cluster import KafkaOptions
from .log import KafkaLog

__all__ = ["KafkaLog", "KafkaOptions"]
