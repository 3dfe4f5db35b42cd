import json

import pytest

from mulligan.nodes.builtin.ai import ai_prompt
from tests.support.http_server import Reply
from tests.support.nodes import run_node

PATH = "/v1/chat/completions"
SCHEMA = {
    "type": "object",
    "properties": {"team": {"$ref": "#/$defs/team"}},
    "required": ["team"],
    "$defs": {"team": {"enum": ["billing", "support"]}},
}


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return Reply(body={"choices": [choice], "usage": {"total_tokens": 9}})


async def ask(server, reply, **config):
    server.route(PATH, reply)
    config = {"baseUrl": server.url + "/v1/", "apiKey": "${{ secrets.KEY }}", "model": "m", **config}
    return await run_node("ai-prompt", {"prompt": "Who?", **config}, secrets={"KEY": "sk-0123456789"})


async def test_a_prompt_gives_text_and_usage(server):
    result = await ask(server, completion("Me."), system="Be brief.", options={"temperature": 0})
    assert result.output == {"text": "Me.", "data": None, "usage": {"total_tokens": 9}}
    [received] = server.requests()
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Who?"}]
    assert received.json() == {"model": "m", "messages": messages, "temperature": 0}
    assert received.headers["Authorization"] == "Bearer sk-0123456789"
    assert ai_prompt.timeout_seconds == 1800


@pytest.mark.parametrize("text", ['{"team": "billing"}', '```json\n{"team": "billing"}\n```\n'])
async def test_a_schema_is_asked_for_and_gives_data(server, text):
    assert (await ask(server, completion(text), schema=SCHEMA)).output["data"] == {"team": "billing"}
    wanted = server.requests()[0].json()["response_format"]
    assert (wanted["type"], wanted["json_schema"]["schema"]) == ("json_schema", SCHEMA)


@pytest.mark.parametrize(
    ("reply", "kind", "code", "said"),
    [
        (completion('{"team": "sales"}'), "data", "ANSWER_MISMATCH", "$.team"),
        (completion("Billing, I think."), "data", "ANSWER_NOT_JSON", "not JSON"),
        (completion('{"te', "length"), "data", "ANSWER_TRUNCATED", "token limit"),
        (completion(None, refusal="I cannot."), "data", "ANSWER_REFUSED", "I cannot."),
        (completion("", "content_filter"), "data", "ANSWER_REFUSED", "filter"),
        (completion('{"team": "billing"}', "model_length"), "data", "ANSWER_TRUNCATED", "token limit"),
        (completion('{"team": "billing"}', "error"), "server", "ANSWER_BROKEN_OFF", "middle"),
        (completion('{"team": "billing"}', "tool_calls"), "data", "ANSWER_UNFINISHED", "tool_calls"),
        (completion([{"type": "refusal", "refusal": "Never."}]), "data", "ANSWER_REFUSED", "Never."),
        (completion([{"type": "thinking", "text": "{}"}]), "data", "ANSWER_EMPTY", "no text"),
        (Reply(body={"error": {"message": "Overloaded"}}), "server", "BAD_COMPLETION", "Overloaded"),
        (completion(None), "data", "ANSWER_EMPTY", "no text"),
        (Reply(body="<html>"), "server", "BAD_COMPLETION", "baseUrl"),
        (Reply(429, {"error": {"code": "insufficient_quota"}}), "config", "QUOTA_EXHAUSTED", "429"),
        (Reply(429, {"error": {"message": "Slow down"}}), "rate-limit", "HTTP_429", "Slow down"),
        (Reply(404, {"error": "no such model"}), "config", "HTTP_404", "no such model"),
        (Reply(401, {"error": {"message": "Bad key sk-0123456789"}}), "auth", "HTTP_401", "Bad key [secret]"),
        (Reply(503), "server", "HTTP_503", "503"),
    ],
)
async def test_what_went_wrong_is_named(server, reply, kind, code, said):
    error = (await ask(server, reply, schema=SCHEMA)).error
    assert (error.kind, error.code) == (kind, code)
    assert said in error.message


async def test_a_bad_schema_or_one_that_points_elsewhere_is_refused_before_any_request(server):
    for schema in ({"type": "text"}, {"$ref": server.route("/schema", Reply(body={}))}):
        error = (await ask(server, completion("1"), schema=schema)).error
        assert (error.kind, error.effect) == ("config", "none")
    assert not server.requests()


async def test_no_other_kind_of_reference_is_fetched(server):
    result = await ask(
        server, completion("1"), schema={"$dynamicRef": server.route("/schema", Reply(body={}))}
    )
    assert (result.error.code, server.requests("/schema")) == ("BAD_SCHEMA", [])


@pytest.mark.parametrize("reason", ["stop", "eos", "eos_token", "end_turn", "stop_sequence", None])
async def test_each_word_for_a_finished_answer_is_a_success(server, reason):
    assert (await ask(server, completion("Me.", reason))).output["text"] == "Me."


async def test_an_error_beside_half_an_answer_is_a_failure_that_keeps_the_half(server):
    reply = completion("It was", None)
    reply.body["choices"][0]["error"] = {"message": "Upstream closed"}
    result = await ask(server, reply)
    assert (result.error.code, result.details["text"]) == ("ANSWER_BROKEN_OFF", "It was")
    assert "Upstream closed" in result.error.message


async def test_the_model_sees_the_schema_where_the_endpoint_ignores_the_response_format(server):
    await ask(server, completion('{"team": "billing"}'), schema=SCHEMA, system="Be brief.")
    system, user = server.requests()[0].json()["messages"]
    assert system["content"].startswith("Be brief.")
    assert json.loads(system["content"].splitlines()[-1]) == SCHEMA
    assert user == {"role": "user", "content": "Who?"}


async def test_the_text_parts_of_an_answer_are_joined_without_its_reasoning(server):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]},
        {"type": "text", "text": '{"team": '},
        {"type": "text", "text": '"billing"}'},
    ]
    output = (await ask(server, completion(parts), schema=SCHEMA)).output
    assert (output["text"], output["data"]) == ('{"team": "billing"}', {"team": "billing"})


async def test_numbers_in_an_answer_keep_their_digits(server):
    schema = {"type": "number", "minimum": 0.5}
    result = await ask(server, completion("12345678901234567.89"), schema=schema)
    assert '"data":12345678901234567.89' in result.outcome.output.json


def test_an_option_that_would_not_be_sent_is_pointed_out():
    [finding] = ai_prompt.check({"options": {"messages": [], "response_format": {}, "temperature": 0}})
    assert (finding.path, finding.warning) == (("options", "messages"), True)
