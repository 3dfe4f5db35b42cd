"""What a `reconcile` makes of its result, and the secrets of questions and connections."""

import json
from dataclasses import replace

import pytest

from mulligan.core.attempts import Answer
from mulligan.core.plan import Node, Reconcile
from mulligan.core.values import INLINE_LIMIT_BYTES, weight
from mulligan.nodes.interface import Pause
from mulligan.runtime.probes import probe
from mulligan.runtime.values.data import load
from tests.runtime.sample_nodes import answering, work
from tests.support.far_sides import server, verdict
from tests.support.http_server import Reply
from tests.support.nodes import NodeBench, connection

__all__ = ["server"]

SECRETS = {"BANK": "a-long-bank-key", "PIN": "k9x2"}


@pytest.fixture
async def bench():
    async with NodeBench(SECRETS, [work]) as opened:
        yield opened


async def ask(bench, slug, config, found, output=None, input=None):
    task = bench.task(slug, config, input)
    question = Reconcile(task.action, json.dumps(found), output and json.dumps(output))
    return await bench.attempt(replace(task, question=question))


def answer(result):
    assert isinstance(result.outcome, Answer), result.outcome
    values = result.outcome.result, result.outcome.output
    return tuple(value and load(value, result.payloads) for value in values)


@pytest.mark.parametrize("slug", ["set", "test:work"])
async def test_the_output_is_the_result_or_made_of_it_and_only_if_found(bench, slug):
    charges, found = [{"id": 7}], "${{ result | length > 0 }}"
    output = {"id": "${{ result[0].id }}", "order": "${{ input }}"}
    assert answer(await ask(bench, slug, {"value": charges}, found)) == (charges, charges)
    assert answer(await ask(bench, slug, {"value": charges}, found, output, "A"))[1] == {
        "id": 7,
        "order": "A",
    }
    assert (await ask(bench, slug, {"value": []}, found, output)).outcome.output is None


async def test_a_write_that_is_found_may_have_null_as_its_output(bench):
    assert (await ask(bench, "set", {"value": None}, True)).outcome.output is not None


@pytest.mark.parametrize("value", [None, 0, 1, "true", "false", "", [], {}])
async def test_only_true_and_false_are_answers(bench, value):
    result = await ask(bench, "set", {"value": value}, "${{ result }}")
    assert verdict(result) == ("data", "BAD_CONDITION", "none")
    assert result.outcome.final


@pytest.mark.parametrize(("found", "output"), [("${{ result.paid }}", None), (True, "${{ result.id }}")])
async def test_a_field_that_is_missing_is_no_answer(bench, found, output):
    result = await ask(bench, "test:work", {"value": {}}, found, output)
    assert result.error.message.startswith("output: " if output else "found: ")


async def test_a_node_that_gives_no_output_is_no_question():
    async with NodeBench(nodes=[answering(lambda config, context: Pause(context.now()))]) as bench:
        assert (await ask(bench, "test:answer", {}, True)).error.code == "BAD_QUESTION"


async def test_a_large_result_is_read_from_the_payload_store(bench, server):
    charges = [{"id": number, "note": "x" * 100} for number in range(5000)]
    config = {"url": server.route("/charges", Reply(body=charges))}
    result = await ask(bench, "http-request", config, "${{ result.body | length > 0 }}", "${{ result.body }}")
    assert list(answer(result)[1]) == charges
    assert max(weight(result.outcome.result), weight(result.outcome.output)) <= INLINE_LIMIT_BYTES


async def test_a_question_reads_true_data_and_records_masks(bench, server):
    config = {"url": server.route("/charges", Reply(body={"by": SECRETS["BANK"]}))}
    output = {"by": "${{ result.body.by }}", "loud": "${{ result.body.by | upper }}"}
    result = await ask(bench, "http-request", config, "${{ result.body.by == secrets.BANK }}", output)
    assert answer(result)[0]["body"] == {"by": "[secret]"}
    assert answer(result)[1] == {"by": "[secret]", "loud": "[secret]"}
    passed_on = {"url": server.route("/next"), "method": "POST", "body": "${{ input.loud }}"}
    await bench.run("http-request", passed_on, result.outcome.output)
    assert server.requests("/next")[0].body == b"A-LONG-BANK-KEY"


async def test_a_failing_condition_does_not_quote_a_secret(bench, server):
    config = {"url": server.route("/charges", Reply(body={"by": SECRETS["BANK"]}))}
    result = await ask(bench, "http-request", config, "${{ (result.body.by | upper | int) > 0 }}")
    assert "bank-key" not in result.error.message.lower()


async def shown_beside(bench, server, other_action):
    """What a step records of the short secret, in a workflow that has this action too."""
    task = bench.task("http-request", {"url": server.route("/echo", Reply(body="the pin is k9x2"))})
    nodes = {**task.plan.nodes, "other": Node("other", task.action, undo=other_action(task.action))}
    return (await bench.attempt(replace(task, plan=replace(task.plan, nodes=nodes)))).output["body"]


@pytest.mark.parametrize("place", ["config", "found", "output"])
async def test_a_short_secret_that_a_question_names_is_masked_in_the_whole_workflow(bench, server, place):
    texts = {"config": "{}", "found": "true", "output": None, place: '"${{ secrets.PIN }}"'}

    def asking(action):
        question = Reconcile(replace(action, config=texts["config"]), texts["found"], texts["output"])
        return replace(action, reconcile=question)

    assert await shown_beside(bench, server, asking) == "the pin is [secret]"


async def test_a_short_secret_of_a_connection_is_masked_in_the_workflows_that_use_it(bench, server):
    on = connection(server.url, headers={"x-pin": "${{ secrets.PIN }}"})
    bench.runner.know_connections(lambda: {on.name: on})
    assert await shown_beside(bench, server, lambda action: action) == "the pin is k9x2"
    shown = await shown_beside(bench, server, lambda action: replace(action, connection=on.name))
    assert shown == "the pin is [secret]"
    assert (await bench.run("http-request", {"url": "/echo"}, connection=on)).output["body"] == shown


async def test_a_connections_credential_is_not_sent_on_by_accident(bench, server):
    on = connection(server.url, headers={"x-key": "${{ secrets.BANK }}"})
    server.route("/", lambda request: Reply(body={"key": request.headers["x-key"]}))
    echo = (await bench.run("http-request", connection=on)).outcome.output
    config = {"method": "POST", "body": "${{ input.body }}"}
    assert (await bench.run("http-request", config | {"url": server.url}, echo)).error.code == "SECRET_ECHOED"
    assert (await bench.run("http-request", config, echo, connection=on)).output["status"] == 200


async def test_a_connections_probe_goes_below_its_url_with_its_credentials(bench, server):
    server.route("/api/health", Reply(503))
    on = connection(f"{server.url}/api", auth={"bearer": "${{ secrets.BANK }}"})
    task = bench.task("http-request", {"url": "/health"}, connection=on)
    assert (await probe(bench.runner, task.plan, replace(on, probe=task.action))).error.unavailable
    assert server.requests("/api/health")[0].headers["authorization"] == "Bearer a-long-bank-key"
