"""Requests that schemathesis makes up from the OpenAPI document."""

import hypothesis
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests.support.api import OPERATOR, bearer
from tests.support.command import eventually
from tests.support.workflows import HOOK, NUMBERS

CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]


def test_no_request_gets_a_server_error_or_an_undocumented_answer(isolated, serve):
    api = serve(isolated)
    api.deploy(HOOK + NUMBERS)
    run = api.ended(api.post("runs", workflow=api.name, input=[1, "x"])["id"])["id"]
    api.post(f"workflows/{api.name}/deactivate")
    api.fire()
    record, missed = api.items("incomplete")[0]["id"], eventually(api.missed)[0]["id"]
    existing = {"run": run, "name": api.name, "record": record, "missed": missed, "slug": "set"}
    existing |= {"workflow": api.name, "step": 1, "revision": api.get(f"runs/{run}")["revision"]}
    schema = schemathesis.openapi.from_url(f"{api.url}/api/v1/openapi.json", headers=bearer(OPERATOR))
    api.post("workflows", definitions=[f"connections: {{{api.name}: {{url: 'https://shop.example'}}}}"])
    existing |= {"connection": api.name, "outage": "zzz", "seq": 1}
    # The log's stream has no end to wait for.
    operations = [each.ok() for each in schema.exclude(path="/api/v1/events").get_all_operations()]
    modes = schemathesis.GenerationMode
    answered = set()

    def try_out(operation):
        cases = hypothesis.strategies.one_of(operation.as_strategy(generation_mode=mode) for mode in modes)

        @hypothesis.settings(
            max_examples=12,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(cases, hypothesis.strategies.booleans())
        def check(case, made_up_names):
            if case.path_parameters and not made_up_names:
                case.path_parameters = {name: existing[name] for name in case.path_parameters}
            response = case.call_and_validate(headers=bearer(OPERATOR), checks=CHECKS, timeout=60)
            answered.add(response.status_code)

        check()

    for operation in sorted(operations, key=lambda each: each.method):
        try_out(operation)
    assert {200, 404, 422} <= answered
    assert "Traceback" not in api.process.err
