from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pytest
from pydantic import BaseModel

from mulligan.core.values import Inline
from mulligan.nodes import Config, node
from mulligan.nodes.jsontext import decode, to_text
from mulligan.web.console.payloads import Payload, edit_from, pretty
from tests.compiler.definitions import plan_of
from tests.support.http_server import HttpServer, Reply
from tests.support.nodes import run_node

NUMBERS = "[12345678901234567.89,0.00000012,19.90]"


class Model(BaseModel):
    value: Any


@dataclass
class Record:
    value: Any


class Amounts(Config):
    value: Any
    first: Decimal


@node("test:amounts", repeatable=True)
def amounts(config: Amounts, context):
    return [config.value, str(config.first)]


@pytest.mark.parametrize("kind", [dict, Model, Record])
def test_whatever_a_node_returns_keeps_its_digits(kind):
    assert to_text(kind(value=decode(NUMBERS))) == f'{{"value":{NUMBERS}}}'


async def test_numbers_keep_their_digits_through_a_worker():
    config = {"value": "${{ input }}", "first": "${{ input[0] }}"}
    result = await run_node("test:amounts", config, Inline(NUMBERS), nodes=[amounts])
    assert result.outcome.output == Inline(f'[{NUMBERS},"12345678901234567.89"]')


def test_the_console_takes_a_change_of_the_last_digit_for_an_edit():
    shown = pretty(decode(NUMBERS))
    assert edit_from({"input": shown}, {"input": Payload(shown)}) == {}
    edit = edit_from({"input": shown.replace(".89", ".88")}, {"input": Payload(shown)})
    assert to_text(edit["input"]) == NUMBERS.replace(".89", ".88")


def test_a_plan_spells_ordinary_numbers_as_it_always_has_so_that_revisions_stay():
    numbers = "[1.1, 0.00000012, 1e20, 12345678901234567.89]"
    plan = plan_of(f"{{name: w, nodes: [{{id: a, nodeSlug: set, config: {{value: {numbers}}}}}]}}")
    assert plan.nodes["a"].action.config == '{"value":[1.1,1.2e-07,1e+20,12345678901234567.89]}'


@pytest.mark.parametrize("content", [0.00000012, "${{ input[1] }}", "${{ 0.00000006 * 2 }}"])
async def test_a_small_number_has_no_exponent_in_a_field_for_text(content):
    result = await run_node("throw", {"message": content}, Inline(NUMBERS))
    assert result.error.message == "0.00000012"


async def test_numbers_keep_their_digits_from_a_response_into_a_body_a_query_and_a_cell(tmp_path):
    with HttpServer() as server:
        url = server.route("/", Reply(body=NUMBERS, headers={"Content-Type": "application/json"}))
        answer = (await run_node("http-request", {"url": url})).outcome.output
        config = {
            "method": "PUT",
            "url": url,
            "query": {"n": "${{ input.body }}"},
            "body": "${{ input.body }}",
        }
        await run_node("http-request", config, answer)
        sent = server.requests()[1]
    assert (sent.target, sent.body.decode()) == ("/?n=12345678901234567.89&n=0.00000012&n=19.90", NUMBERS)
    rows = "${{ [{'a': input.body[0], 'b': input.body[1], 'c': input.body[2]}] }}"
    await run_node("write-csv", {"path": str(tmp_path / "a.csv"), "rows": rows}, answer)
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == NUMBERS[1:-1]
