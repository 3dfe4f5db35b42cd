"""The file of connections."""

import json
import re

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from mulligan.compiler.definition import compile_definition, compile_definition_file
from mulligan.compiler.problems import DefinitionError
from mulligan.compiler.schema import workflow_schema
from mulligan.nodes.catalog import Catalog
from tests.compiler.definitions import CATALOG, connections, definition, plan_of, problems_of
from tests.compiler.test_far_sides import ship
from tests.compiler.test_problems import ODD_VALUES, places
from tests.support.command import ROOT

EXAMPLE = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/reference/connections.md").read_text(), re.DOTALL)[1]
EXAMPLE_JSON = json.dumps(YAML(typ="safe").load(EXAMPLE))


def compiled(text, catalog=CATALOG):
    return compile_definition(text, "connections.yaml", catalog).connections


def test_the_manuals_example_gives_a_connection_with_its_limits_and_its_probe():
    shop, *_ = compiled(EXAMPLE)

    assert problems_of(EXAMPLE) == ()
    assert (shop.name, shop.far_side) == ("shop", "https://shop.example")
    assert (shop.per_second, shop.concurrency, shop.max_hold_seconds) == (10, 4, 14400)
    assert json.loads(shop.config)["auth"] == {"bearer": "${{ secrets.SHOP }}"}
    assert (shop.probe.slug, shop.probe.connection) == ("http-request", "shop")
    assert json.loads(shop.probe.config) == {"url": "/health"}


def test_a_url_is_enough():
    [shop] = compiled(connections())

    assert (shop.per_second, shop.concurrency, shop.probe, shop.max_hold_seconds) == (None, None, None, 3600)


@pytest.mark.parametrize(
    ("url", "far_side"),
    [
        ("HTTPS://Shop.Example:443/api/", "https://shop.example"),
        ("http://[::1]:8080", "http://[::1]:8080"),
        (
            "https://ada:${{ secrets.P }}@shop.example/${{ secrets.T }}?k=${{ secrets.K }}",
            "https://shop.example",
        ),
        ("postgres://ada@db.example:5432/shop", "postgresql://db.example"),
    ],
)
def test_the_far_side_is_the_origin_of_the_url(url, far_side):
    assert compiled(connections(url=url))[0].far_side == far_side


def test_a_revision_changes_with_its_own_connection_and_with_nothing_else():
    def revisions(text):
        return [each.revision for each in compiled(text)]

    shop, *others = revisions(EXAMPLE)
    reordered = json.dumps(json.loads(EXAMPLE_JSON), sort_keys=True)

    assert compiled(reordered) == tuple(sorted(compiled(EXAMPLE), key=lambda each: each.name))
    changed, *same = revisions(EXAMPLE.replace("concurrency: 4", "concurrency: 5"))
    assert (changed != shop, same) == (True, others)
    assert revisions(connections().replace('"shop"', '"bank"')) != revisions(connections())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_connections(tmp_path, encoding):
    path = tmp_path / "connections.yaml"
    path.write_bytes(EXAMPLE.replace("\n", "\r\n").encode(encoding))

    assert compile_definition_file(path, CATALOG).connections == compiled(EXAMPLE)


ERRORS = {
    "`connections` must not be empty": "connections: {}",
    "must be a mapping of keys to values, not a list": "connections: [{name: shop}]",
    "did you mean 'connections'?": "conections: {shop: {url: 'https://shop.example'}}",
    "unknown key 'name'": "name: live\nconnections: {shop: {url: 'https://shop.example'}}",
    "duplicate key 'a'": "connections:\n  a: {url: 'https://a.example'}\n  a: {url: 'https://b.example'}",
    "must be a mapping with `url`": "connections: {shop: 'https://shop.example'}",
    "its name must be": "connections: {'https://shop.example': {url: 'https://shop.example'}}",
    "`url` is required": "connections: {shop: {concurrency: 1}}",
    "must have a scheme": connections(url="shop.example/api"),
    "a valid port": connections(url="https://shop.example:99999"),
    "must be written out": connections(url="${{ secrets.SHOP_URL }}"),
    "host and port of `url`": connections(url="https://shop.example${{ secrets.PATH }}"),
    "did you mean 'https'?": connections(url="htps://shop.example"),
    "only `secrets`, not 'vars'": connections(url="https://${{ vars.host }}"),
    "only `secrets`, not 'input'": connections(headers={"X-Id": "${{ input.id }}"}),
    "only `secrets`, not 'item'": connections(probe="/${{ item }}"),
    "cannot be the name of a secret": connections(auth={"bearer": "${{ secrets['a b'] }}"}),
    "did you mean 'bearer'?": connections(auth={"baerer": "x"}),
    "exactly one of bearer": connections(auth={}),
    "cannot be the name of a header": connections(headers={"X Id": "1"}),
    "did you mean 'maxHoldSeconds'?": connections(maxHold=60),
    "`maxHoldSeconds` must be greater than 0": connections(maxHoldSeconds=0),
    "`concurrency` must be greater": connections(concurrency=0),
    "`rateLimit.perSecond` must be greater than 0, not 0": connections(rateLimit={"perSecond": 0}),
    "as in {perSecond: 10}": connections(rateLimit=10),
    "`probe` must be a path": connections(probe="https://shop.example/health"),
    "`probe` must stay below": connections(probe="/../health"),
    "a `probe` is a GET": connections(url="postgresql://db.example/shop", probe="/health"),
    "smtp:// has no `headers`": connections(url="smtp://mail.example", headers={"X-Id": "1"}),
    "takes only `auth.basic`": connections(url="smtp://mail.example", auth={"bearer": "x"}),
    "the limit of 8 KB": connections(headers={"X-Id": "x" * 9000}),
}


@pytest.mark.parametrize("words", ERRORS)
def test_a_mistake_is_one_error(words):
    [problem] = problems_of(ERRORS[words])

    assert (problem.severity, words in str(problem)) == ("error", True), problem


def test_every_problem_is_reported_at_once_on_its_own_line():
    text = """\
        connections:
          shop:
            url: shop.example
            auth:
              bearer: ${{ vars.token }}
            concurrency: many
          bank:
            url: https://bank.example
            probe: /../health
    """

    assert [problem.line for problem in problems_of(text)] == [3, 5, 6, 9]


@pytest.mark.parametrize(
    "url",
    ["ada:hunter2@shop", "https://ada:hunter2@shop:x", "ftp://ada:hunter2@shop", "http://ada:hunter2@a\0b"],
)
def test_no_error_quotes_the_password_in_a_url(url):
    [problem] = problems_of(connections(url=url))

    assert "hunter2" not in str(problem)


def test_any_scheme_will_do_once_an_own_node_takes_connections():
    text = connections(url="amqp://queue.example:5672", auth={"bearer": "${{ secrets.QUEUE }}"})

    assert compiled(text, Catalog([ship]))[0].far_side == "amqp://queue.example:5672"
    assert "no installed node can use" in problems_of(text)[0].message


def test_it_is_refused_where_a_workflow_is_needed():
    with pytest.raises(DefinitionError, match="defines connections, and is no workflow"):
        plan_of(EXAMPLE)


def test_any_value_anywhere_gives_connections_or_problems_with_lines():
    for position in range(len(list(places(json.loads(EXAMPLE_JSON))))):
        for odd in ODD_VALUES:
            data = json.loads(EXAMPLE_JSON)
            container, key = list(places(data))[position]
            container[key] = odd
            assert all(each.line == 1 and each.message for each in problems_of(json.dumps(data)))


def test_one_schema_serves_both_kinds_of_file_and_no_mixture():
    schema = Draft202012Validator(workflow_schema(CATALOG))
    example, workflow = json.loads(EXAMPLE_JSON), json.loads(definition())

    schema.validate(example | {"$schema": "schema.json"})
    schema.validate(workflow)
    wrong = [connections(auth={"baerer": "x"}), connections(concurrency=0), connections(probes="/"), "{}"]
    assert not any(map(schema.is_valid, [example | workflow, {"name": "w"}, *map(json.loads, wrong)]))
