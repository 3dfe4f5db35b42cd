"""A Kafka namespace as files: its topics, record by record and offset by offset, and its Postgres schema."""

import asyncio
import json
import re
import subprocess
from base64 import b64decode, b64encode
from itertools import groupby
from pathlib import Path

import asyncpg
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from tests.support.kafka import kafka_admin
from tests.support.waiting import eventually

_TOPICS = ("events", "commands", "facts")
_SET_ON_THE_TOPIC = 1  # the source of a setting
_ANY_NAMESPACE = "the_namespace"


async def dump(settings, folder):
    async with kafka_admin(settings.kafka) as admin:
        topics = {name: await _dump_topic(settings, admin, name) for name in _TOPICS}
    (folder / "topics.json").write_text(json.dumps(topics))
    program = max(Path("/usr/lib/postgresql").glob("*/bin/pg_dump"), default="pg_dump")
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000", "--schema", settings.namespace]
    script = subprocess.check_output([program, *options, settings.database], text=True)
    # What is left out is for psql alone, or differs between versions of Postgres.
    script = re.sub(r"(?m)^(--|\\|SET ).*\n", "", script)
    (folder / "tables.sql").write_text(script.replace(settings.namespace, _ANY_NAMESPACE))


async def _dump_topic(settings, admin, name):
    topic = f"{settings.namespace}.{name}"
    [described] = await admin.describe_topics([topic])
    [answer] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
    [(*_, entries)] = answer.resources
    return {
        "settings": {key: value for key, value, _, source, *_ in entries if source == _SET_ON_THE_TOPIC},
        "partitions": [
            await _dump_partition(settings, TopicPartition(topic, number))
            for number in range(len(described["partitions"]))
        ],
    }


async def _dump_partition(settings, partition):
    records = []
    async with AIOKafkaConsumer(bootstrap_servers=settings.kafka, isolation_level="read_committed") as reader:
        reader.assign([partition])
        reader.seek(partition, 0)
        end = (await reader.end_offsets([partition]))[partition]
        while await reader.position(partition) < end:
            records += (await reader.getmany(timeout_ms=100)).get(partition, ())
    return [
        {
            "offset": each.offset,
            "key": each.key.decode(),
            "headers": {name: value.decode() for name, value in each.headers},
            "value": b64encode(each.value).decode(),
        }
        for each in records
    ]


async def restore(folder, settings):
    """Make the namespace of `settings`, which must be new, from a dump."""
    topics = json.loads((folder / "topics.json").read_text())
    named = {f"{settings.namespace}.{name}": topic for name, topic in topics.items()}
    async with kafka_admin(settings.kafka) as admin:
        await admin.create_topics(
            [
                NewTopic(name, len(topic["partitions"]), 1, topic_configs=topic["settings"])
                for name, topic in named.items()
            ]
        )

        async def listed():
            return named.keys() <= set(await admin.list_topics())

        await eventually(listed)
    await asyncio.gather(
        *(
            _restore_partition(settings, name, number, records)
            for name, topic in named.items()
            for number, records in enumerate(topic["partitions"])
        )
    )
    connection = await asyncpg.connect(settings.database)
    try:
        script = (folder / "tables.sql").read_text()
        await connection.execute(script.replace(_ANY_NAMESPACE, settings.namespace))
    finally:
        await connection.close()


async def _restore_partition(settings, topic, partition, records):
    """Events go in the transactions that they came in, since the marker after each takes an offset."""
    writer = f"{settings.namespace}.engine.{partition}" if topic.endswith(".events") else None
    async with AIOKafkaProducer(
        bootstrap_servers=settings.kafka, transactional_id=writer, enable_idempotence=True, retry_backoff_ms=5
    ) as producer:
        for _, numbered in groupby(enumerate(records), lambda pair: pair[1]["offset"] - pair[0]):
            commit = [record for _, record in numbered]
            batch = producer.create_batch()
            for record in commit:
                headers = [(name, value.encode()) for name, value in record["headers"].items()]
                key, value = record["key"].encode(), b64decode(record["value"])
                assert batch.append(timestamp=None, key=key, value=value, headers=headers)
            if writer:
                await producer.begin_transaction()
            written = await (await producer.send_batch(batch, topic, partition=partition))
            assert written.offset == commit[0]["offset"]
            if writer:
                await producer.commit_transaction()
