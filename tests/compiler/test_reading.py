import json

import pytest

from mulligan.compiler.problems import DefinitionError
from mulligan.compiler.workflow import compile_file
from tests.compiler.definitions import CATALOG, definition, plan_of, problems_of, step

HEAD = "name: w\nnodes:\n  - id: a\n    nodeSlug: set\n    config:\n      value: "
CLEAN = HEAD + "|\n        Grüße 😀\n        x\n"
AS_DATA = {"name": "w", "nodes": [step(config={"value": "Grüße 😀\nx\n"})]}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (
            "[no, on, yes, 010, 0o10, 0x1F, 1_000, 2026-01-01, 1:30]",
            ["no", "on", "yes", 10, 8, 31, "1_000", "2026-01-01", "1:30"],
        ),
        (
            "[~, null, True, '1', !!str 1, 1e3, 123456789012345678901234]",
            [None, None, True, "1", "1", 1000.0, 123456789012345678901234],
        ),
        ("{200: a, true: b}", {"200": "a", "true": "b"}),
        ("[&x {a: 1, b: 1}, {<<: *x, b: 2}]", [{"a": 1, "b": 1}, {"a": 1, "b": 2}]),
    ],
)
def test_scalars_are_those_of_yaml_1_2(written, expected):
    assert json.loads(plan_of(HEAD + written).nodes["a"].action.config) == {"value": expected}


def test_a_fraction_keeps_the_zeros_at_its_end():
    config = plan_of(HEAD + "[2024.10, -0.50, 2.0, 10.00]").nodes["a"].action.config
    assert config == '{"value":[2024.10,-0.50,2.0,10.00]}'


def test_settings_take_a_fraction_that_ends_in_a_zero():
    plan = plan_of(HEAD + "1\n    timeoutSeconds: 1.50\n    retry: {backoffSeconds: 2.00, jitter: 0.10}")
    assert plan == plan_of(HEAD + "1\n    timeoutSeconds: 1.5\n    retry: {backoffSeconds: 2.0, jitter: 0.1}")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        f"# note\n---\n{CLEAN}---\n".encode(),
        json.dumps(AS_DATA, indent="\t").encode(),
        json.dumps(AS_DATA, separators=(",", ":"), sort_keys=True).encode(),
        json.dumps(AS_DATA, separators=("\t,\t", "\t:\t"), ensure_ascii=False).encode("utf-16"),
    ],
    ids=["bom", "utf-16", "crlf", "markers", "json-tabs", "json-tight", "json-utf-16"],
)
def test_a_file_as_people_save_it_gives_the_same_revision(tmp_path, content):
    (tmp_path / "w").write_bytes(content)
    assert compile_file(tmp_path / "w", CATALOG).plan == plan_of(CLEAN)


def test_a_file_that_cannot_be_read_names_the_cause(tmp_path):
    (tmp_path / "old").write_bytes((HEAD + "Grüße").encode("cp1252"))
    for name, message in (("old", "old:6: error: the file is not valid UTF-8"), ("gone", "No such file")):
        with pytest.raises(DefinitionError, match=message):
            compile_file(tmp_path / name, CATALOG)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nothing\n", "w.yaml:1: error: the file is empty"),
        ("- a", "must be a mapping"),
        (HEAD + "1\nname: v", "w.yaml:7: error: duplicate key 'name' (it is also on line 1)"),
        (HEAD + "1\n---\nname: v", "w.yaml:8: error: a second document"),
        ("name: w\nnodes:\n\t- id: a", "w.yaml:3: error: not valid YAML"),
        (HEAD + "{a: ${{ input }}}", "in quotes"),
        (CLEAN.replace(": ", ":\u00a0", 1), "no-break space"),
        (f"```yaml\n{CLEAN}```", "Markdown fence"),
        (HEAD + "{{ input }}", "with the dollar sign"),
        (HEAD + "*/5 * * * *", "begins with *"),
        (HEAD + '"C:\\data"', "backslash"),
        (HEAD + '"\\ud800"', "half of a character"),
        (HEAD + "'open", "w.yaml:6: error"),
        (HEAD + "\x00", "U+0000"),
        (HEAD + ".nan", "not a number that JSON can hold"),
        (HEAD + "!!python/name:os.getcwd x", "tag"),
        (HEAD + "&x [*x]", "no complete anchor"),
        (HEAD + "01234", "warning: '01234' is read as the number 1234"),
        (HEAD + ">\n        ${{ input }}\n", "`>-`"),
        (HEAD + "x" * 2**20, "limit of 1 MB"),
        (BOMB, "limit of 1 MB"),
        (HEAD + "[" * 200, "limit of 100"),
        ("a: &a " + "[" * 60 + "]" * 60 + "\nb: " + "[" * 60 + "*a" + "]" * 60, "limit of 100"),
        ("nodes:\n" + "- {}\n" * 1001, "limit of 1,000 nodes"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_broken_file_gets_one_message(text, words):
    (problem,) = problems_of(text)
    assert words in str(problem)


def test_a_definition_at_the_limits_compiles():
    nodes = [step(f"n{n}") for n in range(999)] + [
        step("n999", config={"value": json.loads("[" * 96 + "]" * 96)})
    ]
    edges = " ".join(f"n{n}>n{n + 1}" for n in range(999))
    assert len(plan_of(definition(*nodes, edges=edges)).nodes) == 1000
