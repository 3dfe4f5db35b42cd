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
