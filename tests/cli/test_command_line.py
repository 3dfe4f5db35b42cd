"""The rules that hold for every command: arguments, pipes, terminals and users' text."""

import json
import re
import subprocess
import sys

import pytest
import typer

from mulligan.cli.main import COMMANDS, app
from tests.support.command import EXECUTABLE, eventually

ECHO = "nodes: [{id: echo, nodeSlug: set, config: {value: '${{ input }}'}}]"
HOSTILE = "[bold]b[/nope] :smile: \x1b[2J\x1b]0;title\x07\x9b1m\r\nforged line " + "long " * 60 + "END"


def test_the_demo_tells_its_story_and_leaves_nothing_behind(plain, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    settings = {
        "TMPDIR": str(scratch),
        "MULLIGAN_HOME": str(plain.folder / "home"),
        "MULLIGAN_KAFKA": "unused:1",
    }

    result = plain("demo", "--json", **settings)

    run = result.json()
    assert (run["status"], run["passes"], run["handledErrors"], run["incomplete"]) == ("succeeded", 2, 1, 0)
    assert re.search("503.*429.*time.*422.*park.*resum", result.err, re.DOTALL | re.IGNORECASE)
    for line in (
        r"by PUT +[12]?\d requests while it was down, 200 rows arrived, 0 twice, 0 parked",
        r"by POST +\d+ requests while it was down, \d+ rows arrived, 0 twice, (1?\d) parked \(\1 in doubt\)",
        r"with reconcile +\d+ requests while it was down, 200 rows arrived, 0 twice, 0 parked",
        r"as they are +429 for \d+ of \d+ requests, 120 rows arrived, 0 parked",
        r"on a connection +429 for \d+ of \d+ requests, 120 rows arrived, 0 parked",
    ):
        assert re.search(f"^  {line}$", result.err, re.MULTILINE), result.err
    assert [*plain.folder.iterdir(), *scratch.iterdir()] == []


def test_help_names_every_command_and_imports_nothing_heavy(plain):
    command = [sys.executable, "-X", "importtime", EXECUTABLE, "--help"]

    result = subprocess.run(command, capture_output=True, text=True, check=True)

    assert all(f"\n  {name} " in result.stdout for section in COMMANDS.values() for name in section)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"rich", "pydantic", "asyncio", "mulligan.core.events", "mulligan.client"}
    assert re.fullmatch(r"mulligan \d+\.\d+\.\d+\S*\n", plain("--version").out)


def test_validate_loads_no_session(plain):
    command = [sys.executable, "-X", "importtime", EXECUTABLE, "validate", plain.workflow(ECHO)]

    result = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "mulligan.compiler" in imported
    assert not imported & {"asyncio", "mulligan.core.events", "mulligan.projections"}


def test_every_command_takes_json():
    root = typer.main.get_command(app)
    for name in root.list_commands(None):
        command = root.get_command(None, name)
        for each in getattr(command, "commands", {name: command}).values():
            assert any("--json" in parameter.opts for parameter in each.params), f"{name} {each.name}"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["histroy"], "history"),
        (["show", "abc123"], "abc123"),
        (["show", ""], "run"),
        (["run", "absent.yaml"], "absent.yaml"),
        (["run", "FILE", "--input", "{name: 1}"], "--input"),
        (["run", "FILE", "--input", "NaN"], "--input"),
        (["run", "FILE", "--input", "[" * 100_000], "--input"),
        (["run", "FILE", "--input", "@absent.json"], "absent.json"),
        (["run", "FILE", "--input", "@/dev/zero"], "10 MB"),
        (["run", "FILE", "--var", "shop"], "--var"),
        (["run", "FILE", "--var", "shpo=1"], "shop"),
        (["runs", "--status", "broken"], "succeeded"),
        (["runs", "--since", "whenever"], "whenever"),
        (["runs", "--limit", "-1"], "--limit"),
        (["incomplete", "resume"], "--all"),
        (["incomplete", "discard", "abc", "--all"], "--all"),
        (["incomplete", "discard", "--all", "--commit", "--rollback"], "--commit"),
        (["missed", "start"], "--all"),
        (["activate", "nobody"], "nobody"),
    ],
    ids=lambda value: " ".join(value)[:40] if isinstance(value, list) else "",
)
def test_bad_input_is_refused_in_words_on_standard_error(plain, arguments, words):
    path = plain.workflow(ECHO, shop="")

    result = plain(*(path if each == "FILE" else each for each in arguments), "--json", exits=2)

    assert words in result.err
    assert len(result.err) < 1000
    assert result.out == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_input_file_as_windows_saves_it_reads_like_a_clean_one(plain, encoding):
    (plain.folder / "input.json").write_text('{\r\n  "größe": 1\r\n}\r\n', encoding=encoding)

    assert plain.json("run", plain.workflow(ECHO), "--input", "@input.json")["outputs"] == {
        "echo": {"größe": 1}
    }


def test_users_text_is_never_markup_or_an_escape_sequence_and_a_pipe_gets_all_of_it(plain):
    path = plain.workflow(
        """
        label: ${{ trigger.payload }}
        nodes: [{id: fail, nodeSlug: throw, config: {message: "${{ input }}"}, onError: break}]
        """
    )
    started = plain("run", path, "--input", json.dumps(HOSTILE), "--json", exits=3)
    run = started.json()["id"]
    (record,) = plain.list("incomplete", "list")
    assert record["error"]["message"] == HOSTILE

    views = [
        ("history", run),
        ("steps", run),
        ("runs",),
        ("incomplete", "list"),
        ("incomplete", "show", record["id"]),
    ]
    for text in [started.err, *(plain(*view).out for view in views)]:
        assert "[bold]b[/nope] :smile:" in text
        assert not re.search("[\x1b\x07\x9b\r]|\nforged", text)
    assert "END" in plain("incomplete", "list").out

    shown, status = plain.on_terminal("history", run)
    assert status == 0
    assert "[bold]b[/nope] :smile:" in shown
    assert re.search(r"\x1b\[[\d;]+m", shown)
    assert not re.search(r"\x1b\[2J|\x1b\]|\x07|\x9b", shown)
    table = re.sub(r"\x1b\[[\d;]+m", "", plain.on_terminal("steps", run, columns=80)[0])
    assert max(map(len, table.splitlines())) == 80


def test_a_long_run_reports_progress_and_its_lists_are_complete_and_quiet_when_cut_off(plain):
    path = plain.workflow(
        """
        nodes:
          - {id: each, nodeSlug: for-each, config: {items: "${{ input }}", concurrency: 50}}
          - {id: fail, nodeSlug: throw, onError: ignore}
        edges: [{from: each, port: item, to: fail}]
        """
    )

    result = plain("run", path, "--input", list(range(1500)), "--json")

    run = result.json()
    assert run["handledErrors"] == 1500
    assert len(result.err.splitlines()) < 100
    assert len(plain.list("steps", run["id"])) == 1501
    assert len(plain("steps", run["id"]).out.splitlines()) == 1502
    pipeline = f"'{EXECUTABLE}' history {run['id']} --json | head -n 1"
    cut = subprocess.run(pipeline, shell=True, cwd=plain.folder, capture_output=True, text=True, check=True)
    assert (json.loads(cut.stdout)["type"], cut.stderr) == ("RunStarted", "")


def test_a_run_on_a_terminal_shows_its_backoff_and_ends_with_the_next_command(plain):
    path = plain.workflow(
        "nodes: [{id: a, nodeSlug: throw, config: {kind: server}, retry: {backoffSeconds: 0.3}}]"
    )

    shown, status = plain.on_terminal("run", path)

    assert status == 1
    assert re.search(r"attempt 2.*attempt 3.*mulligan resume \w+", shown, re.DOTALL | re.IGNORECASE)


def test_the_firings_of_an_inactive_workflow_are_listed_started_and_discarded(served):
    served("deploy", served.workflow(f"triggers: [{{id: tick, type: schedule, everySeconds: 1}}]\n{ECHO}"))
    served("deactivate", served.name)
    ours = "--workflow-name", served.name
    first, *_ = eventually(lambda: (found := served.list("missed", "list", *ours))[1:] and found)
    served("deploy", served.workflow(ECHO))

    (run,) = served.json("missed", "start", first["id"][:10])["runs"]

    assert (run["status"], run["scheduledAt"]) == ("succeeded", first["scheduledAt"])
    assert served.json("missed", "discard", "--all", *ours, "--reason", "overlap")["firings"] == 0
    assert "discarded" in served("missed", "discard", "--all", *ours).out
    assert served.list("missed", "list", *ours) == []


def test_a_workflow_is_deployed_switched_off_and_on_and_listed(mulligan):
    deployed = mulligan.json("deploy", mulligan.workflow(ECHO))
    assert (deployed["name"], deployed["active"], deployed["consecutiveErrors"]) == (mulligan.name, True, 0)

    assert mulligan.json("deactivate", mulligan.name)["active"] is False
    assert re.search(rf"{mulligan.name} .*inactive", mulligan("workflows").out)
    assert mulligan.json("activate", mulligan.name)["active"] is True
