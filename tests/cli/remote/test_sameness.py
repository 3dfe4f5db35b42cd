"""Every command, beside the store and against a server, with what it prints and its exit status compared."""

import getpass
import re
import shlex
from dataclasses import dataclass, field
from pkgutil import resolve_name

import pytest
from typer import Typer

from mulligan.cli.main import COMMANDS
from mulligan.cli.signatures import is_served
from tests.support.api import DEPLOYER, OPERATOR, Api
from tests.support.command import Mulligan, eventually
from tests.support.http_server import HttpServer, Reply
from tests.support.installations import kafka_settings
from tests.support.workflows import ECHO, HOOK, NUMBERS, POST, SLEEP

ASK = "nodes: [{id: ask, nodeSlug: wait-for-signal, config: {name: ok, maxWaitSeconds: 900, choices: [pay]}}]"
FILES = {
    "numbers.yaml": f"name: numbers\n{HOOK}{NUMBERS}",
    "fixed.yaml": f"name: numbers\n{HOOK}{NUMBERS.replace(' | int', '')}",
    "echo.yaml": f"name: echo\nvars: {{price: 1.5}}\n{ECHO}",
    "post.yaml": f"name: post\nvars: {{url: 'SHOP/charge'}}\n{POST}",
    "person.yaml": f"name: person\nlabel: ${{{{ input }}}}\nsettings: {{erasable: true}}\n{ECHO}",
    "sleep.yaml": f"name: sleep\n{SLEEP}",
    "ask.yaml": f"name: ask\n{ASK}",
    "shop.yaml": "connections: {shop: {url: 'SHOP'}}",
    "bank.yaml": "connections: {bank: {url: 'SHOP'}}",
    "pay.yaml": "name: pay\nnodes: [{id: a, nodeSlug: http-request, connection: bank, config: {url: /}}]",
    "broken.yaml": "name: broken\nnodes: [{id: a, nodeSlug: sett}]",
    "input.json": '{"größe": [19.90, 12345678901234567.89, "a\u2028b"]}',
}

# Each has its exit status, and whether it names the store. `>NAME` keeps the first id that it prints.
ORDERS = """
0 + deploy numbers.yaml shop.yaml --reason 'the first'
2 - deploy echo.yaml broken.yaml absent.yaml
2 - deploy pay.yaml
0 + run echo.yaml --input @input.json --var price=19.90 --json >echo
2 - run echo.yaml --var prise=1
2 - run nobody
3 + run numbers --input '[1, "x", "y", "z"]' >parked
0 - incomplete list --limit 1 --json >record
0 - incomplete resume --all --dry-run
0 + incomplete resume {record} --item 2 --reason 'a typo'
2 - incomplete resume {record}
3 + incomplete resume --all --limit 1 --json
0 + incomplete discard --all --limit 1
0 + resume {parked} --workflow fixed.yaml
3 + run numbers --input '["x"]' --json
1 + run post.yaml >failed
2 - resume {failed}
2 - retry {failed}@1 --force
1 + retry {failed} --force --json
0 + resume {failed} --output '{{"paid": true}}' --reason 'by hand'
0 + run sleep.yaml --detach --json >asleep
4 + cancel {asleep} --rollback --reason 'not now'
2 - cancel {asleep}
4 - wait {asleep}
0 + run ask.yaml --detach --json >asking
2 - signal {asking} ok --choice nope
0 + signal {asking} ok --choice pay --data @input.json --json
0 - wait {asking} --json
0 + run ask.yaml --detach --json >waiting
0 + state numbers --set cursor=@input.json --set page=2 --reason moved
0 + state numbers --unset page --json
0 + hold shop --reason 'new disks'
0 + hold shop --json
0 + release shop
0 + deactivate numbers --reason 'for now'
0 - missed list --limit 1 --json >missed
1 + missed start {missed}
2 - missed start {missed}
0 + missed discard --all --limit 1 --json
0 + activate numbers --json
0 + run person.yaml --input '"a&b@mail.example"' --json >person
0 - erase --label 'a&b@mail.example' {echo} --dry-run
2 - erase {echo}
2 + erase --label 'a&b@mail.example' {echo} --reason asked
2 - retry {person}
0 + deploy echo.yaml
0 - deploy fixed.yaml --dry-run
0 + undeploy echo --reason 'no longer needed'
2 - undeploy nobody
0 + rebuild
"""

LOOKS = """
validate numbers.yaml ./broken.yaml absent.yaml pay.yaml
validate pay.yaml bank.yaml --json
nodes
nodes http-request
nodes sett
schema
workflows
revisions numbers
revisions numbers --text 1
diff fixed.yaml
diff numbers.yaml echo.yaml --json
show numbers@zzz
connections --json
outages --status open --far-side shop
runs
runs --workflow numbers --status warning,succeeded --since 0001-01-01 --limit 2 --json
runs --label 'a&b=c #+%2F' --incomplete
runs --workflow ''
runs --status all
runs --since 0001-01-01T00:00+05:00
show {echo}
show {waiting}
show {person}
history {person}
show zzz
steps {parked} --node read --status succeeded
history {failed}
history {echo} --json
signals --name ok
state numbers
state nobody
incomplete list --status all
incomplete list --group --json
incomplete show {record}
missed list --status all
missed show {missed}
audit verify --against checkpoints.txt
audit verify --against numbers.yaml
audit checkpoint
audit report {failed} --out reports/
replay {parked} --at 5
replay {parked} --at 9999
replay {parked} --with fixed.yaml --json
replay --with fixed.yaml
replay {echo} --with fixed.yaml
stats --since 1d --causes 5000
tail --no-follow --workflow numbers --json
tail --from-start --run {failed} --type RunFinished --limit 2
tail --type Nothing
export --out events --format jsonl
export --out events --format jsonl
export --out events --json
export --out events --format csv
export --out echo.yaml
"""

_ID = r"\b[0-9a-f]{8,}\b"
_PROGRESS = r"(?m)^(.* of \d+ (done|bundles.*)|.*: \d+ %|(Replayed \d|The cancel is taken).*)\n"


@dataclass
class Story:
    """`here` works beside the store, and `there` against its server."""

    here: Mulligan
    there: Mulligan
    api: Api
    ids: dict = field(default_factory=dict)
    told: list = field(default_factory=list)

    def play(self, command):
        for line in ORDERS.strip().splitlines():
            status, _, *words = shlex.split(line.format_map(self.ids))
            keep = words.pop()[1:] if words[-1].startswith(">") else None
            result = command(*words, exits=int(status))
            self.told.append((line, result))
            if keep:
                self.ids[keep] = re.search(_ID, result.out)[0]
            if keep in ("asleep", "asking", "waiting"):
                eventually(lambda run=self.ids[keep]: self.api.events(run, "WaitStarted", "SignalAwaited"))
            if words[0] == "signal" and status == "0":
                self.api.ended(self.ids["asking"])
            if words[0] == "deactivate":
                for count in (1, 2, 3):
                    self.api.fire([count])
                    eventually(lambda count=count: len(self.api.missed()) == count)
        return self


def _story(folders, shop, settings):
    here = Mulligan(folders.mktemp("here"), **settings)
    serve = here.serve(MULLIGAN_TOKENS=f"{getpass.getuser()}:operator:{DEPLOYER}", MULLIGAN_TOKEN=OPERATOR)
    there = Mulligan(folders.mktemp("there"), MULLIGAN_URL=serve.url, MULLIGAN_TOKEN=DEPLOYER)
    api = Api(serve, "numbers")
    for name, text in FILES.items():
        for command in (here, there):
            (command.folder / name).write_text(text.replace("SHOP", shop.url), "utf-16")
    with here, there, api.http:
        yield Story(here, there, api)


@pytest.fixture(scope="module")
def refusing_shop():
    with HttpServer() as shop:
        shop.route("/charge", Reply(500))
        yield shop


@pytest.fixture(scope="module")
def local(tmp_path_factory, refusing_shop):
    for story in _story(tmp_path_factory, refusing_shop, {}):
        yield story.play(story.here)


@pytest.fixture(scope="module", params=["embedded", "kafka"])
def remote(request, tmp_path_factory, refusing_shop):
    settings = {}
    if request.param == "kafka":
        settings = kafka_settings(request.getfixturevalue("services"), tmp_path_factory.mktemp("kafka"))
    for story in _story(tmp_path_factory, refusing_shop, settings):
        yield story.play(story.there)


def _timeless(text):
    text = re.sub(r"(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[\d.]*", "TIME", re.sub(_PROGRESS, "", text))
    return re.sub(" +", " ", re.sub(r"\b[\d.]+ m?s\b", "DURATION", text))


def _comparable(line, result):
    """Of two stores. A run that has not been waited for may be at any of its steps."""
    out, err = (re.sub(_ID, "ID", _timeless(text)) for text in (result.out, result.err))
    if "--detach" in line or " + signal " in line:
        return list(result.json())
    return out, re.sub("(?m)^Store: .*", "Store", err)


def test_orders_end_and_are_told_alike_and_name_their_store(local, remote):
    stores = f"the local folder {local.here.folder}/.mulligan", f"the server at {remote.api.url}"
    for (line, here), (_, there) in zip(local.told, remote.told, strict=True):
        assert _comparable(line, there) == _comparable(line, here), line
        for result, store in zip((here, there), stores, strict=True):
            assert re.findall("(?m)^Store: (.*)", result.err) == [store] * (line[2] == "+"), line
    assert {path.name for path in remote.there.folder.iterdir()} == FILES.keys()


def test_one_store_looks_the_same_from_both_sides_and_gives_the_same_files(remote):
    sides, statuses = (remote.here, remote.there), set()
    checkpoint = remote.there("audit", "checkpoint").out
    for side in sides:
        (side.folder / "checkpoints.txt").write_text("a long file\n" * 100_000 + checkpoint)

    for line in LOOKS.strip().splitlines():
        if remote.here.on_kafka and not line.startswith(("audit", "tail", "export")):
            continue  # only these read the log itself
        started = [side.start(*shlex.split(line.format_map(remote.ids))) for side in sides]
        here, there = (process.finish(None) for process in started)
        assert (there.status, there.out) == (here.status, here.out), line
        assert re.sub(_PROGRESS, "", there.err) == re.sub(_PROGRESS, "", here.err), line
        assert "Store:" not in here.err, line
        statuses.add(here.status)

    assert statuses == {0, 2}
    ours, theirs = (
        {
            str(path.relative_to(side.folder)): path.read_bytes().partition(b"<footer>")[0]
            for path in side.folder.glob("[er]*/**/*")
            if path.is_file()
        }
        for side in sides
    )
    assert ours == theirs
    assert {name.rpartition(".")[2] for name in ours} >= {"html", "jsonl", "parquet"}
    assert not (remote.there.folder / ".mulligan").exists()
    shared = "export", "--out", remote.there.folder / "events"
    assert "is up to date" in remote.here(*shared).out


def test_no_command_that_a_server_can_serve_is_left_out():
    lines = LOOKS + re.sub(r"(?m)^\d . ", "", ORDERS)
    served = []
    for section in COMMANDS.values():
        for name, (target, _) in section.items():
            found = resolve_name(f"mulligan.cli.{target}")
            if isinstance(found, Typer):
                served += [f"{name} {each.name}" for each in found.registered_commands]
            elif is_served(found):
                served.append(name)
    assert {"deploy", "audit verify"} < set(served)
    assert [name for name in served if not re.search(rf"(?m)^{name}\b", lines)] == []
