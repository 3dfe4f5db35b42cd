"""Several engines on one Kafka namespace."""

import asyncio
import json
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import httpx
from aiokafka import AIOKafkaProducer

from tests.support.api import Api
from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.support.workflows import ECHO, HOOK, POST

NAMES = ("orders", "refunds")  # on different partitions of two


def partitions(api):
    lines = (json.loads(line) for line in api.process.err.splitlines(keepends=True) if line.endswith("\n"))
    return [[], *(line["partitions"] for line in lines if line["event"] == "partitions assigned")][-1]


def await_sharing(*apis):
    eventually(lambda: sorted(map(partitions, apis)) == [[0], [1]], "the engines to share the partitions")


def test_killing_one_of_two_engines_under_load_loses_and_repeats_nothing(on_kafka, serve, shop):
    doomed, survivor = serve(on_kafka), serve(on_kafka)
    await_sharing(doomed, survivor)
    url = shop.route("/orders", Reply(delay_seconds=0.2))
    for name in NAMES:
        survivor.deploy("settings: {maxConsecutiveErrors: 0}\n" + HOOK + POST, name, url=url)
    accepted, enough = [], Event()

    def send(api, name):
        with suppress(httpx.TransportError):
            while not enough.wait(0.03):
                accepted.append(api.fire(name=name))

    with ThreadPoolExecutor(4) as senders:
        sending = [senders.submit(send, api, name) for api in (doomed, survivor) for name in NAMES]
        try:
            shop.wait_for(count=100)
            doomed.process.kill()
            eventually(lambda: partitions(survivor) == [0, 1], "the survivor to take over")
        finally:
            enough.set()
    for each in sending:
        each.result()

    def all_ended():
        runs = {run["id"]: run for name in NAMES for run in survivor.runs(name) if run["finishedAt"]}
        return runs.keys() >= set(accepted) and runs

    runs = eventually(all_ended, "every accepted webhook's run to end")
    sent = Counter(request.json()["run"] for request in shop.requests())
    assert set(sent.values()) == {1}
    assert {run["reason"]["kind"] for run in runs.values() if run["reason"]} == {"lost"}
    assert all(run in sent for run in accepted if runs[run]["status"] == "succeeded")


def test_engines_that_join_and_leave_lose_no_attempt(on_kafka, serve, shop):
    first, gates = serve(on_kafka), [Event(), Event()]
    url = shop.route("/orders", *(Reply(gate=gate) for gate in gates for _ in NAMES))
    for name in NAMES:
        first.deploy(HOOK + POST, name, url=url)
    runs = [first.fire(name=name) for name in NAMES]
    shop.wait_for(count=2)
    with ThreadPoolExecutor() as starter:
        joining = starter.submit(serve, on_kafka)
        eventually(lambda: len(partitions(first)) == 1, "a partition to move")
        time.sleep(1)  # time for the newcomer to fence the attempt, if it were to
        gates[0].set()
        second = joining.result()
    await_sharing(first, second)
    runs += [second.fire(name=name) for name in NAMES]
    shop.wait_for(count=4)
    first.process.send(signal.SIGTERM)
    first.process.wait_for("stopping")
    runs += [second.fire(name=name) for name in NAMES]
    gates[1].set()
    first.process.finish()
    assert [second.ended(run)["status"] for run in runs] == ["succeeded"] * 6
    assert sorted(request.json()["run"] for request in shop.requests()) == sorted(runs)


def test_garbage_on_the_command_topic_is_rejected_and_blocks_nothing(kafka_server):
    command, process = kafka_server
    api = Api(process)

    async def litter():
        async with AIOKafkaProducer(bootstrap_servers=command.settings["MULLIGAN_KAFKA"]) as producer:
            topic = f"{command.settings['MULLIGAN_NAMESPACE']}.commands"
            for partition in (0, 1):
                for value in (b"not a command", None):
                    await producer.send_and_wait(topic, value, key=b"litter", partition=partition)

    with api.http, api.stream("events", type="CommandRejected") as messages:
        asyncio.run(litter())
        rejections = (message["data"] for message in messages if "data" in message)
        assert [next(rejections)["code"] for _ in range(4)] == ["unreadable"] * 4
        for name in NAMES:
            api.deploy(HOOK + ECHO, name)
            assert api.ended(api.fire(name=name))["status"] == "succeeded"
