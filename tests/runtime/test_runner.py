import asyncio
import sys
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from mulligan.core.errors import UnreachableError
from mulligan.core.failure import Failure
from mulligan.core.plan import Action
from mulligan.core.values import Inline, Rows, Stored, literal
from mulligan.log.payloads import MemoryPayloads
from mulligan.nodes import NodeError, OnPort
from tests.runtime.sample_nodes import answering, plain
from tests.support.nodes import RUN, NodeBench, run_node

ECHO = answering(lambda config, context: config)


class FailingPayloads(MemoryPayloads):
    failures = 0

    def put(self, key, content):
        if self.failures:
            self.failures -= 1
            raise UnreachableError("the disk is full")
        super().put(key, content)


def raising(error):
    def body(config, context):
        raise error

    return answering(body)


async def test_expressions_see_every_name():
    value = "${{ [input, item, index, nodes['an-id'], trigger.payload, vars, run, error.code] }}"
    async with NodeBench() as bench:
        task = bench.task(
            "set",
            {"value": value},
            "in",
            item="it",
            outputs={"an-id": literal(1)},
            payload=literal(2),
            vars='{"b":3}',
            scheduled_at=1_000_000,
            error=Failure("data", "BAD", "no", "none"),
        )
        result = await bench.attempt(replace(task, plan=replace(task.plan, vars='{"a":1,"b":2}')))
    run = {
        "id": RUN,
        "workflow": "bench",
        "startedAt": "1970-01-01T00:00:00.000000Z",
        "scheduledAt": "1970-01-01T00:00:01.000000Z",
        "lastSucceededAt": None,
    }
    assert result.output == ["in", "it", 0, 1, 2, {"a": 1, "b": 3}, run, "BAD"]


async def test_only_what_an_expression_names_is_read():
    gone = Stored(f"{RUN}/{'0' * 64}", 100_000)
    outputs = {"large": gone, "small": literal(1)}
    assert (await run_node("set", {"value": "${{ nodes.small }}"}, gone, outputs=outputs)).output == 1
    assert (await run_node("set", {"value": "${{ input }}"}, gone)).error.code == "PAYLOAD_UNREADABLE"


async def test_a_stored_value_is_read_off_the_loop_and_then_cached():
    async with NodeBench(nodes=[ECHO]) as bench:
        task = bench.task("test:answer", {"value": "${{ input.n }}"}, {"n": 1, "pad": "x" * 100_000})
        assert bench.runner.prepare_now(task) is None
        await bench.runner.prepare(task)
        assert bench.runner.prepare_now(task).config == Inline('{"value":1}')


async def test_a_node_cannot_change_what_later_attempts_see():
    def spoil(config, context):
        for part in (*config.value, context.input):
            part.append("spoiled")
        return [len(part) for part in (*config.value, context.input)]

    async with NodeBench(nodes=[answering(spoil)]) as bench:
        config = {"value": [[], "${{ vars.list }}", "${{ input }}"]}
        task = bench.task("test:answer", config, ["x" * 5000], vars='{"list":[]}')
        assert [(await bench.attempt(task)).output for _ in range(2)] == [[1, 1, 2, 2]] * 2


async def test_values_stay_text_where_they_land():
    config = {"url": "http://shop/${{ input }}", "value": "${{ input }}"}
    result = await run_node("test:answer", config, "a/${{ 1 }}", nodes=[ECHO])
    assert result.output["url"] == "http://shop/a%2F%24%7B%7B%201%20%7D%7D"
    assert result.output["value"] == "a/${{ 1 }}"
    climbing = await run_node("test:answer", {"paths": ["in/${{ input }}"]}, "../x", nodes=[ECHO])
    assert (climbing.error.kind, climbing.error.effect) == ("data", "none")


@pytest.mark.parametrize(
    ("config", "kind", "words"),
    [
        ({"count": "${{ input }}"}, "data", "count: Input should be a valid integer"),
        ({"count": "${{ item }}"}, "data", "item"),
        ({"count": "many"}, "config", "'many'"),
        ({"cuont": 1}, "config", "cuont"),
    ],
)
async def test_a_bad_config_is_blamed_on_its_source(config, kind, words):
    error = (await run_node("test:plain", config, "text", nodes=[plain])).error
    assert (error.kind, error.effect) == (kind, "none")
    assert words in error.message


@pytest.mark.parametrize(
    ("action", "code"), [(Action("a:b"), "UNKNOWN_NODE"), (Action("set", version=2), "NODE_VERSION")]
)
async def test_a_node_that_the_engine_lacks_is_a_config_failure(action, code):
    error = (await run_node("set", action=action)).error
    assert (error.kind, error.code) == ("config", code)


@pytest.mark.parametrize("error", [KeyError("sku"), SystemExit(2), asyncio.CancelledError()])
async def test_an_unclassified_exception_is_unexpected(error):
    result = await run_node("test:answer", nodes=[raising(error)])
    assert (result.error.kind, result.error.effect) == ("unexpected", "unknown")
    assert type(error).__name__ in result.error.message
    assert result.details["traceback"][-1].endswith("in body")


async def test_a_typed_failure_is_kept_and_bounded():
    details = {"body": "x" * 10**6, "list": list(range(10**4)), "odd": sys, "nan": float("nan")}
    error = NodeError("rate-limit", "SLOW", "y" * 10**6, status=429, details=details, retry_after_seconds=2)
    result = await run_node("test:answer", nodes=[raising(ExceptionGroup("one", [error]))])
    assert (result.error.kind, result.error.status, result.error.effect) == ("rate-limit", 429, "none")
    assert result.outcome.retry_after_seconds == 2
    assert len(result.error.message) + len(result.error.details) < 11_000


@pytest.mark.parametrize(
    ("kind", "status", "effect"),
    [("data", None, "unknown"), ("auth", None, "none"), ("auth", 502, "unknown")],
)
def test_the_effect_is_unknown_unless_the_far_side_refused(kind, status, effect):
    assert NodeError(kind, "C", "m", status=status).effect == effect


@pytest.mark.parametrize(
    ("answer", "code"), [(float("inf"), "NOT_JSON"), (OnPort("typo", 1), "UNKNOWN_PORT")]
)
async def test_an_unusable_answer_may_still_have_had_its_effect(answer, code):
    error = (await run_node("test:answer", nodes=[answering(lambda *_: answer)])).error
    assert (error.code, error.effect) == (code, "unknown")


@pytest.mark.parametrize(
    "data", ["", " ", None, True, [1], {"a": 1}, "x" * 1001], ids=lambda data: repr(data)[:9]
)
async def test_an_unusable_key_is_a_data_failure(data):
    result = await run_node("test:answer", {}, data, key_template="${{ input }}", nodes=[ECHO])
    assert (result.error.kind, result.error.code) == ("data", "BAD_IDEMPOTENCY_KEY")


async def test_the_node_gets_the_key_that_the_engine_gives():
    sender = answering(lambda _, context: context.idempotency_key)
    result = await run_node("test:answer", {}, 7, key_template="${{ input }}", key="7-1", nodes=[sender])
    assert (result.prepared.key, result.output) == ("7", "7-1")


@pytest.mark.parametrize(("data", "label"), [({"id": 5}, "order 5"), ({}, None)])
async def test_a_label_never_fails_its_step(data, label):
    result = await run_node("set", {"value": 1}, data, label="order ${{ input.id }}")
    assert (result.prepared.label, result.output) == (label, 1)


async def test_a_failed_write_is_repeated_and_the_step_is_not():
    payloads, seen = FailingPayloads(), []
    payloads.failures = 2
    large = answering(lambda *_: seen.append("ran") or "x" * 100_000)
    async with NodeBench(nodes=[large], payloads=payloads) as bench:
        prepared = bench.runner.prepare_now(bench.task("test:answer"))
        outcome = await bench.runner.execute(prepared, None, lambda: seen.append(payloads.failures))
    assert seen == ["ran", 2]
    assert len(payloads.get(outcome.output.key)) == 100_002


async def test_cancelling_reaches_the_node():
    async with NodeBench(nodes=[answering(lambda *_: asyncio.sleep(60))]) as bench:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(bench.run("test:answer"), 0.01)


async def test_a_shared_resource_lives_as_long_as_the_runner():
    seen = []

    @asynccontextmanager
    async def pool():
        await asyncio.sleep(0)
        seen.append("opened")
        yield "pool"
        seen.append("closed")

    async with NodeBench(nodes=[answering(lambda _, context: context.shared("key", pool))]) as bench:
        results = await asyncio.gather(bench.run("test:answer"), bench.run("test:answer"))
        assert ([result.output for result in results], seen) == (["pool", "pool"], ["opened"])
    assert seen == ["opened", "closed"]


async def test_a_batch_reaches_a_node_as_a_list():
    kind = answering(lambda config, _: [type(config.value).__name__, config.value])
    async with NodeBench(nodes=[kind]) as bench:
        items = (await bench.run("for-each", {"items": "${{ input }}"}, list(range(30_000)))).outcome.items
        result = await bench.run("test:answer", {"value": "${{ item }}"}, item=Rows(items.key, 10, 2))
    assert result.output == ["list", [10, 11]]


async def test_a_substitute_sees_the_failure():
    async with NodeBench() as bench:
        task = bench.task("set", error=Failure("data", "BAD", "no", "none"))
        assert (await bench.runner.substitute(task, '["${{ error.code }}"]')).output == Inline('["BAD"]')
        assert (await bench.runner.substitute(task, '"${{ error.nope }}"')).error.kind == "data"


@pytest.mark.parametrize("in_doubt", [True, False])
async def test_a_node_hears_of_a_doubt_and_can_decline_a_retry(in_doubt):
    def body(config, context):
        raise NodeError("timeout", "LATE", "too late", final=context.in_doubt)

    result = await run_node("test:answer", attempt=2, in_doubt=in_doubt, nodes=[answering(body)])
    assert result.outcome.final is in_doubt
