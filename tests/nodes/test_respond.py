import json

import pytest

from mulligan.client.testing import run_workflow
from mulligan.compiler.problems import DefinitionError
from mulligan.compiler.workflow import compile_source
from mulligan.nodes.catalog import Catalog
from tests.support.workflows import ECHO, HOOK, SYNC


def workflow(triggers=SYNC, **config):
    return f"name: a\n{triggers}nodes: [{{id: answer, nodeSlug: respond, config: {json.dumps(config)}}}]"


async def test_a_test_sees_the_response_and_the_input_is_passed_on():
    result = await run_workflow(workflow(status=201, body={"n": "${{ input.n }}"}), {"n": 7})
    assert result.response == {
        "status": 201,
        "headers": {"content-type": "application/json"},
        "body": {"n": 7},
    }
    assert result.outputs == {"answer": {"n": 7}}
    assert (await run_workflow(f"name: a\n{ECHO}")).response is None


@pytest.mark.parametrize(
    ("headers", "words"),
    [
        ({"sEt-CoOkIe": "a=b"}, "cookies"),
        ({"Set-Cookie ": "a=b"}, "not the name of a header"),
        ({"Clear-Site-Data": '"*"'}, "cookies"),
        ({"Content-Security-Policy": "default-src *"}, "rules of the origin"),
        ({"Content-Length": "1"}, "belongs to the server"),
        ({"X-Accel-Redirect": "/api"}, "belongs to the server"),
        ({"Content-Type": "text/JavaScript"}, "cannot be a script"),
        ({"Content-Type": "text/csv; charset=latin-1"}, "UTF-8"),
        ({"Location": "/a\nSet-Cookie: a=b"}, "line break"),
        ({"X-Long": "a" * 9000}, "longer than"),
    ],
)
async def test_a_harmful_header_is_refused_in_the_file_and_in_data(headers, words):
    for written in (headers, headers | {"X-Run": "${{ run.id }}"}):
        with pytest.raises(DefinitionError) as caught:
            await run_workflow(workflow(headers=written))
        [problem] = caught.value.problems
        assert words in str(problem)
    result = await run_workflow(workflow(headers="${{ input }}"), headers)
    assert (result.response, result.reason["kind"]) == (None, "data")
    assert words in result.reason["message"]


@pytest.mark.parametrize("config", [{"status": 101}, {"status": 600}, {"status": 204, "body": "a"}])
async def test_a_status_that_http_cannot_carry_is_refused(config):
    with pytest.raises(DefinitionError, match="status"):
        await run_workflow(workflow(**config))


@pytest.mark.parametrize(
    ("source", "words"),
    [(workflow(HOOK), "`mode: sync`"), (workflow(body=["${{ secrets.KEY | sha256 }}"]), "`[secret]`")],
)
def test_an_answer_that_will_not_arrive_as_meant_is_pointed_out(source, words):
    [warning] = compile_source(source, "a", Catalog()).warnings
    assert words in str(warning)
