import json
import re
import subprocess
import sys

import pytest

from mulligan.core.errors import RefusedError
from mulligan.nodes.catalog import Catalog, load_catalog
from mulligan.nodes.reference import describe_catalog, describe_node, reference_page
from tests.support.nodes import run_node

SOURCE = """
from pydantic import BaseModel
from mulligan.nodes import Context, node

class Empty(BaseModel): ...

@node({slug!r})
async def one(config: Empty, context: Context): ...
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_a_module_in_the_current_folder_is_found_and_runs_once_by_default(folder):
    (folder / "mine.py").write_text(SOURCE.format(slug="acme:one"))
    declared = load_catalog(" mine, mine.py,").get("acme:one")
    assert (declared.timeout_seconds, declared.repeats({}), declared.passes_key) == (600, False, False)


def test_a_plugin_is_found_by_its_entry_point(folder):
    (folder / "plugin.py").write_text(SOURCE.format(slug="acme:one"))
    (folder / "plugin-1.dist-info").mkdir()
    (folder / "plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1\n")
    (folder / "plugin-1.dist-info/entry_points.txt").write_text("[mulligan.nodes]\nacme = plugin\n")
    sys.path.append(str(folder))
    assert "acme:one" in load_catalog().slugs()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("\n1 / 0", r"second\.py, line 2\): ZeroDivisionError"),
        ("import absent_library", "absent_library"),
        ("", "declares no node"),
        (SOURCE.format(slug="set"), "needs a slug of its own"),
        (SOURCE.format(slug="acme:one"), "declared twice: by first.one and second.one"),
        (SOURCE.format(slug="acme:two").replace("config: Empty", "config"), "pydantic model"),
    ],
    ids=range(6),
)
def test_a_bad_module_is_refused_with_its_cause(folder, source, words):
    (folder / "first.py").write_text(SOURCE.format(slug="acme:one"))
    (folder / "second.py").write_text(source)
    with pytest.raises(RefusedError, match=words):
        load_catalog("first,second")


def test_an_alias_differs_only_in_its_timeout():
    alias, original = map(Catalog().get, ("revenexx:http-request", "http-request"))
    assert (alias.function, alias.timeout_seconds, original.timeout_seconds) == (original.function, 600, 60)


def test_only_the_built_ins_that_are_used_are_imported():
    program = "import sys, mulligan.nodes.catalog as c; c.load_catalog().get('set'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "mulligan.nodes.builtin.flow" in modules
    assert not {"httpx", "asyncpg", "aiosmtplib"} & set(modules)


def test_every_node_describes_itself_as_json():
    assert all(each["summary"] for each in json.loads(json.dumps(describe_catalog(Catalog()))))
    with pytest.raises(RefusedError, match="did you mean 'for-each'"):
        describe_node(Catalog(), "foreach")


def test_the_reference_page_is_up_to_date(pytestconfig):
    page = (pytestconfig.rootpath / "docs/reference/nodes.md").read_text(encoding="utf-8")
    assert page == reference_page(), "run: python -m mulligan.nodes.reference > docs/reference/nodes.md"


async def test_the_example_in_the_guide_works(folder, pytestconfig):
    guide = (pytestconfig.rootpath / "docs/guides/writing-nodes.md").read_text(encoding="utf-8")
    (folder / "shop_nodes.py").write_text(re.search("```python\n(.*?)```", guide, re.DOTALL)[1])
    nodes = [load_catalog("shop_nodes").get("acme:stock")]
    assert (await run_node("acme:stock", {"sku": "A-1"}, nodes=nodes)).output == 12
    assert (await run_node("acme:stock", {"sku": "B-2"}, nodes=nodes)).port == "soldOut"
