import re
import shlex

from tests.docs.reader import Reader
from tests.support.command import ROOT
from tests.support.workflows import ECHO

LINES = """# Größe: \u2603\r
name: orders\r
nodes:\r
  - id: say\r
    nodeSlug: set\r
    config:\r
      value: |\r
        one\r
        two"""


def test_the_guide_goes_as_it_says(plain):
    Reader(plain).follow(ROOT / "docs/guides/revisions.md")


def test_show_gives_the_very_text_back_and_still_takes_a_run_as_it_was_seen(plain):
    (file := plain.folder / "orders.yaml").write_bytes(LINES.encode())
    revision = plain.json("deploy", file)["revision"]
    assert plain("show", f"orders@{revision[:6]}").out == LINES
    run = plain.json("run", "orders")
    assert plain.json("show", f"{run['id']}@{run['seq']}")["id"] == run["id"]
    assert "did you mean 'orders'?" in plain("show", f"ordres@{revision}", exits=2).err

    file.write_text(LINES.replace("two", '"\\x1b[2J"').replace("say", 'say\n    description: "\\e[2J"'))
    assert plain("diff", file).out.splitlines()[1:] == [
        "~ node say (set)",
        "    ~ config.value:",
        "          one",
        "        - two",
        '        + "\\x1b[2J"',
        '    + description: "\\u001b[2J"',
    ]


def test_a_file_with_an_at_sign_is_a_file_and_a_folder_is_its_own_files(plain):
    (folder := plain.folder / "flows").joinpath("old").mkdir(parents=True)
    files = {
        "a@beef": "a",
        "b@v2.yaml": "b",
        "flows/c.YML": "c",
        "flows/old/d.yaml": "d",
        "flows/.e.yaml": "e",
    }
    for path, name in files.items():
        (plain.folder / path).write_text(f"name: {name}\n{ECHO}")
    (folder / "connections.json").write_text('{"connections": {"shop": {"url": "https://shop.example"}}}')
    (folder / "README.md").write_text("Our workflows")
    assert [each["name"] for each in plain.list("deploy", "a@beef", "b@v2.yaml", "flows")] == [
        "a",
        "b",
        "c",
        "shop",
    ]
    assert [each["file"] for each in plain.list("validate", "flows", "./a@beef")] == [
        "flows/c.YML",
        "flows/connections.json",
        "./a@beef",
    ]
    assert plain("diff", "flows/").out.count("unchanged") == 2
    assert re.search("b@v3.yaml.*cannot read", plain("deploy", "b@v3.yaml", exits=2).err)
    (plain.folder / "empty").mkdir()
    assert "has no .yaml, .yml or .json file" in plain("deploy", "empty", exits=2).err


def test_a_dry_runs_own_command_deploys_once_and_its_flags_alone_deploy_nothing(mulligan):
    first, second = (mulligan.workflow(ECHO, size=size) for size in (1, 2))
    assert "go with --dry-run" in mulligan("deploy", first, "--runs", 5, exits=2).err
    assert "--seen goes with" in mulligan("deploy", first, "--dry-run", "--seen=a@1", exits=2).err
    commands = [
        re.search("mulligan (deploy .*)", mulligan("deploy", each, "--dry-run").err)[1]
        for each in (first, second)
    ]
    mulligan("revisions", mulligan.name, exits=2)
    mulligan(*shlex.split(commands[0]))
    assert "in the meantime" in mulligan(*shlex.split(commands[1]), exits=2).err
    assert mulligan.json("undeploy", mulligan.name, "--reason", "over")["undeployment"]["reason"] == "over"
    assert [bool(each["revision"]) for each in mulligan.list("revisions", mulligan.name)] == [False, True]


def test_a_change_of_comments_is_told_as_such_deployed_and_shown(plain):
    (file := plain.folder / "orders.yaml").write_text(first := f"name: orders\n{ECHO}")
    revision = plain.json("deploy", file)["revision"]
    file.write_text(second := f"# Ask Ada\n{first}")
    rehearsal = plain("deploy", file, "--dry-run")
    assert rehearsal.out.splitlines() == [
        f"orders: the same revision {revision}",
        "Only the text differs, as in comments, quoting or layout. A deployment keeps it.",
    ]
    assert "--seen=orders@1" in rehearsal.err
    plain("deploy", file)
    assert plain("diff", file).out == f"orders: unchanged, revision {revision}\n"
    assert plain("show", f"orders@{revision}").out == second
    seqs = [each["seq"] for each in plain.list("revisions", "orders")]
    assert [plain("revisions", "orders", "--text", seq).out for seq in seqs] == [second, first]
