"""A user's topics, written and read by a client that shares no code with Mulligan's."""

import secrets
import time

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from tests.support.command import eventually


class Topic:
    def __init__(self, bootstrap, name=None):
        self.name = name or f"orders-{secrets.token_hex(6)}"
        self.url = f"kafka://{bootstrap}"
        self._settings = {"bootstrap.servers": bootstrap, "log_level": 0}
        self._admin = AdminClient(self._settings)

    def create(self, partitions=1, **settings):
        config = {key.replace("_", "."): str(value) for key, value in settings.items()}
        self._admin.create_topics([NewTopic(self.name, partitions, 1, config=config)])[self.name].result()
        return self._await(partitions)

    def grow(self, partitions):
        self._admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result()
        self._await(partitions)

    def delete(self):
        self._admin.delete_topics([self.name])[self.name].result()
        eventually(lambda: self.name not in self._admin.list_topics().topics)

    def expire(self, before, partition=0):
        for done in self._admin.delete_records([TopicPartition(self.name, partition, before)]).values():
            done.result()

    def _await(self, partitions):
        def is_led():
            consumer = Consumer(self._settings | {"group.id": "tests"})
            try:
                last = TopicPartition(self.name, partitions - 1)
                return consumer.get_watermark_offsets(last, timeout=5)
            except KafkaException:
                return None
            finally:
                consumer.close()

        eventually(is_led)
        return self

    def producer(self, **settings):
        return Producer(self._settings | {key.replace("_", "."): value for key, value in settings.items()})

    def send(self, *values, producer=None, **record):
        producer, failures = producer or self.producer(enable_idempotence=True), []
        for value in values:
            producer.produce(self.name, value, on_delivery=lambda error, _: failures.append(error), **record)
        assert producer.flush(60) == 0
        assert failures == [None] * len(values)

    def records(self):
        """All that it has now, partition by partition."""
        consumer = Consumer(self._settings | {"group.id": "tests", "enable.partition.eof": True})
        partitions = consumer.list_topics(self.name).topics[self.name].partitions
        consumer.assign([TopicPartition(self.name, each, OFFSET_BEGINNING) for each in partitions])
        found, ended, deadline = [], set(), time.monotonic() + 60
        while len(ended) < len(partitions):
            assert time.monotonic() < deadline
            if (record := consumer.poll(0.1)) is None:
                continue
            if record.error():
                assert record.error().code() == KafkaError._PARTITION_EOF
                ended.add(record.partition())
            else:
                found.append(record)
        consumer.unassign()
        consumer.close()
        return sorted(found, key=lambda record: (record.partition(), record.offset()))


@pytest.fixture
def topic(services):
    """It has yet to be created."""
    return Topic(services.kafka)
