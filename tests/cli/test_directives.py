"""What becomes of a failed step, and of the rest of its run."""

import pytest

from tests.support.http_server import Reply

THREE_BUNDLES = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: [1, 2, 3]}}
  - id: push
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.shop }}/push", body: {n: "${{ item }}"}}
    undo:
      nodeSlug: http-request
      config: {method: POST, url: "${{ vars.shop }}/undo", body: "${{ input.body }}"}
    confirm:
      nodeSlug: http-request
      config: {method: POST, url: "${{ vars.shop }}/confirm", body: "${{ input.body }}"}
    onError: ON_ERROR
  - id: next
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.shop }}/next", body: "${{ input.body }}"}
  DIRECTIVE_NODE
edges:
  - {from: each, port: item, to: push}
  - {from: push, to: next}
  DIRECTIVE_EDGE
"""
SUBSTITUTE = "output: {body: {n: 0}}"
ALL_BUT_THE_SECOND = "push1 next1 push2 push3 next3 confirm1 confirm3"

# directive, what the far side receives, status, exit status, handled errors, open records
TABLE = [
    ("rollback", "push1 next1 push2 undo1", "failed", 1, 0, 0),
    ("commit", "push1 next1 push2 confirm1", "succeeded", 0, 1, 0),
    ("resume", "push1 next1 push2 next0 push3 next3 confirm1 confirm3", "succeeded", 0, 1, 0),
    ("ignore", ALL_BUT_THE_SECOND, "succeeded", 0, 1, 0),
    ("break", ALL_BUT_THE_SECOND, "warning", 3, 0, 1),
]


def definition(directive, written_as):
    settings = SUBSTITUTE if directive == "resume" else ""
    if written_as == "onError":
        parts = f"{{directive: {directive}, {settings}}}", "", ""
    else:
        node = f"- {{id: settle, nodeSlug: {directive}, config: {{{settings}}}}}"
        parts = "route", node, "- {from: push, port: error, to: settle}"
    text = THREE_BUNDLES
    for placeholder, part in zip(("ON_ERROR", "DIRECTIVE_NODE", "DIRECTIVE_EDGE"), parts, strict=True):
        text = text.replace(placeholder, part)
    return text


@pytest.mark.parametrize("written_as", ["onError", "node"])
@pytest.mark.parametrize("row", TABLE, ids=[row[0] for row in TABLE])
def test_three_bundles_of_which_the_second_fails(mulligan, shop, row, written_as):
    directive, received, status, exits, handled, incomplete = row
    shop.route("/push", lambda request: Reply(422 if request.json()["n"] == 2 else 201, request.json()))
    for path in ("/next", "/undo", "/confirm"):
        shop.route(path, Reply())

    run = mulligan.json(
        "run", mulligan.workflow(definition(directive, written_as), shop=shop.url), exits=exits
    )

    assert " ".join(f"{request.path[1:]}{request.json()['n']}" for request in shop.requests()) == received
    assert (run["status"], run["handledErrors"], run["incomplete"]) == (status, handled, incomplete)


def test_nested_batched_loops_collect_in_order_and_throw_puts_a_directive_on_a_condition(mulligan):
    path = mulligan.workflow(
        """
        nodes:
          - id: batches
            nodeSlug: for-each
            config: {items: "${{ input }}", batchSize: 2, concurrency: 3, collect: tally}
          - {id: numbers, nodeSlug: for-each, config: {items: "${{ item }}", concurrency: 2, collect: double}}
          - {id: lucky, nodeSlug: check, config: {condition: "${{ item != 13 }}"}}
          - {id: double, nodeSlug: set, config: {value: "${{ item * 2 }}"}}
          - {id: unlucky, nodeSlug: throw, config: {message: thirteen}, onError: ignore}
          - {id: tally, nodeSlug: set, config: {value: "${{ input.results }}"}}
          - {id: all, nodeSlug: set, config: {value: "${{ input.results }}"}}
        edges:
          - {from: batches, port: item, to: numbers}
          - {from: numbers, port: item, to: lucky}
          - {from: lucky, port: match, to: double}
          - {from: lucky, port: noMatch, to: unlucky}
          - {from: numbers, port: done, to: tally}
          - {from: batches, port: done, to: all}
        """
    )

    run = mulligan.json("run", path, "--input", "[1, 2, 13, 4, 5]")

    assert (run["outputs"], run["handledErrors"]) == ({"all": [[2, 4], [8], [10]]}, 1)
    assert [step["bundle"] for step in mulligan.list("steps", run["id"]) if step["node"] == "unlucky"] == [
        [1, 0]
    ]

    reason = mulligan.json("run", path, "--input", '{"rows": []}', exits=1)["reason"]
    assert (reason["kind"], reason["node"]) == ("data", "batches")
    assert "must be a list" in reason["message"]


def test_transactional_files_are_put_back_by_a_rollback_and_appear_at_commit(mulligan, shop):
    files = mulligan.folder / "files"
    files.mkdir()
    (files / "in.csv").write_text("a\n1\n")
    seen_meanwhile = []

    def report(status):
        return lambda _: seen_meanwhile.append((files / "out.txt").exists()) or Reply(status)

    shop.route("/report", report(422), report(200))
    path = mulligan.workflow(
        """
        nodes:
          - id: move
            nodeSlug: move-file
            config: {from: "${{ vars.files }}/in.csv", to: "${{ vars.files }}/done/", transactional: true}
          - id: write
            nodeSlug: write-file
            config: {path: "${{ vars.files }}/out.txt", content: imported, transactional: true}
          - {id: report, nodeSlug: http-request, config: {url: "${{ vars.shop }}/report"}}
        edges:
          - {from: move, to: write}
          - {from: write, to: report}
        """,
        shop=shop.url,
        files=files,
    )

    def tree():
        return {str(file.relative_to(files)): file.read_text() for file in files.rglob("*") if file.is_file()}

    run = mulligan.json("run", path, exits=1)
    assert tree() == {"in.csv": "a\n1\n"}

    mulligan("resume", run["id"])
    assert tree() == {"done/in.csv": "a\n1\n", "out.txt": "imported"}
    assert seen_meanwhile == [False, False]
