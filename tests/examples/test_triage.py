import json

import pytest

from tests.support.command import ROOT
from tests.support.http_server import Reply


def completion(answer):
    message = {"role": "assistant", "content": json.dumps(answer)}
    return Reply(
        body={"choices": [{"message": message, "finish_reason": "stop"}], "usage": {"total_tokens": 9}}
    )


@pytest.mark.parametrize(
    ("reply", "queue", "failure"),
    [
        (completion({"team": "billing"}), "billing", None),
        (completion({"team": "sales"}), "front-desk", "ANSWER_MISMATCH"),
        (Reply(delay_seconds=60), "front-desk", "TIMEOUT"),
    ],
    ids=["an answer", "an answer outside the schema", "no answer in time"],
)
def test_a_ticket_goes_where_the_model_says_or_else_to_a_person(mulligan, shop, reply, queue, failure):
    shop.route("/v1/chat/completions", reply)
    shop.route("PUT /tickets/7/queue", Reply(204))
    ticket = json.dumps({"id": 7, "text": "I was charged twice. ${{ secrets.API_KEY }}"})
    variables = f"--var=ai={shop.url}/v1", f"--var=helpdesk={shop.url}"
    run = mulligan.json("run", ROOT / "examples/triage.yaml", *variables, "--input", ticket)

    [asked] = shop.requests("/v1/chat/completions")
    assert asked.json()["messages"][-1]["content"] == json.loads(ticket)["text"]
    assert [request.json() for request in shop.requests("/tickets/7/queue")] == [{"name": queue}]
    substituted = mulligan.events(run["id"], "OutputSubstituted")
    assert [event["error"]["code"] for event in substituted] == ([failure] if failure else [])
    assert failure != "TIMEOUT" or asked.abandoned.wait(10)
