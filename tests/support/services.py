"""The Kafka and Postgres that tests share."""

import os
from contextlib import contextmanager
from typing import NamedTuple

from scripts.services import temporary_services


class Services(NamedTuple):
    kafka: str  # bootstrap servers
    database: str  # a Postgres URL


@contextmanager
def shared_services():
    kafka, database = os.environ.get("MULLIGAN_TEST_KAFKA"), os.environ.get("MULLIGAN_TEST_DATABASE")
    if kafka and database:
        yield Services(kafka, database)
        return
    with temporary_services() as (cluster, postgres):
        yield Services(cluster.bootstrap, postgres.url)
