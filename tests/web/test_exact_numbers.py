import json

from tests.support.api import OPERATOR
from tests.support.workflows import ECHO, SYNC

NUMBERS = "[12345678901234567.89,0.00000012,19.90]"
JSON = {"Content-Type": "application/json"}


def holds_the_numbers(text):
    return NUMBERS in "".join(text.split())


def test_numbers_keep_their_digits_from_a_webhook_to_every_reader(api):
    api.deploy(SYNC + ECHO)
    assert holds_the_numbers(api.hook(content=NUMBERS, headers=JSON).text)
    run = api.ended(api.runs()[0]["id"])["id"]
    for path in ("", "/steps", "/history"):
        assert holds_the_numbers(api.request("GET", f"runs/{run}{path}").text)
    remote = {"MULLIGAN_URL": api.url, "MULLIGAN_TOKEN": OPERATOR}
    assert holds_the_numbers(api.command("show", run).out)
    assert holds_the_numbers(api.command("history", run, "--json").out)
    assert holds_the_numbers(api.command("show", run, "--json", **remote).out)


def test_numbers_keep_their_digits_in_an_input_and_in_a_correction(api):
    definition = json.dumps(api.definition(ECHO.replace("input", "input.numbers")))
    order = f'{{"definition": {definition}, "input": {NUMBERS}}}'
    run = api.request("POST", "runs", headers=JSON, content=order).json()["id"]
    assert api.ended(run)["status"] == "failed"
    assert holds_the_numbers(api.request("GET", f"runs/{run}").text)
    order = f'{{"edit": {{"input": {{"numbers": {NUMBERS}}}}}}}'
    assert api.request("POST", f"runs/{run}/resume", headers=JSON, content=order).is_success
    assert api.ended(run)["status"] == "succeeded"
    assert f'"echo":{NUMBERS}' in api.request("GET", f"runs/{run}").text


def test_numbers_keep_their_digits_in_a_file_a_variable_and_a_stored_payload(any_api):
    command = any_api.command
    value = "[['${{ input.n }}', 0.00000012, '${{ vars.price }}'], 0.12345678901234567891, '${{ input }}']"
    file = command.workflow(f"nodes: [{{id: echo, nodeSlug: set, config: {{value: {value}}}}}]", price=1.5)
    given = f'{{"n": 12345678901234567.89, "padding": "{"x" * 70_000}"}}'
    out = command("run", file, "--input", given, "--var", "price=19.90", "--json").out
    assert holds_the_numbers(out)
    assert "0.12345678901234567891" in out
