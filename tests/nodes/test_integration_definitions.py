import pytest

from mulligan.compiler.problems import DefinitionError
from mulligan.compiler.workflow import compile_source
from mulligan.nodes.catalog import Catalog


def compiled(slug, config):
    text = f"name: a\nnodes:\n  - id: a\n    nodeSlug: {slug}\n    config: {config}\n"
    return compile_source(text, "a.yaml", Catalog())


@pytest.mark.parametrize(
    ("slug", "config", "said"),
    [
        ("sql", '{database: "postgresql://127.0.0.1/a", query: "SELECT ${{ input }}"}', "expression"),
        ("sql", '{database: "mysql://127.0.0.1/a", query: SELECT 1}', "postgresql://"),
        ("http-request", "{url: 127.0.0.1/a}", "http://"),
        ("http-request", '{url: "http://127.0.0.1", form: {a: 1}}', "method"),
        ("http-request", '{url: "http://127.0.0.1", method: PUT, body: a, file: b}', "one body"),
        ("http-request", '{url: "http://127.0.0.1", auth: {bearer: a, basic: "a:b"}}', "exactly one"),
        ("http-request", '{url: "http://127.0.0.1", headers: {a: "b\\nc"}}', "line break"),
        ("send-email", "{smtp: 127.0.0.1, from: a@a.test, to: b@a.test}", "smtp://"),
        ("ai-prompt", '{baseUrl: "http://127.0.0.1", model: m, prompt: p, schema: {type: 1}}', "JSON Schema"),
    ],
)
def test_a_mistake_is_found_before_any_run(slug, config, said):
    with pytest.raises(DefinitionError, match=said):
        compiled(slug, config)


@pytest.mark.parametrize(
    ("slug", "config"),
    [
        ("http-request", '{url: "${{ input.url }}", auth: {bearer: "${{ secrets.A }}"}}'),
        ("http-request", '{url: "${{ input.url }}", auth: {basic: "${{ secrets.A }}"}, acceptStatus: 404}'),
        ("poll", '{url: "${{ input.url }}", until: "${{ response.status == 200 }}"}'),
        ("paginate", '{url: "${{ input.url }}", next: "${{ response.body.next }}"}'),
        ("sql", '{database: "${{ secrets.A }}", query: "SELECT $1", params: ["${{ input }}"]}'),
        ("ai-prompt", '{baseUrl: "${{ input.url }}", model: m, prompt: p, schema: {type: object}}'),
    ],
)
def test_a_read_compiles_to_a_repeatable_step(slug, config):
    assert compiled(slug, config).plan.nodes["a"].action.repeatable
