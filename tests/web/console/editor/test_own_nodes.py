"""The form of a node that is not built in."""

from tests.web.console.conftest import TOKENS
from tests.web.console.editor.desk import Desk, deploy

OWN_NODE = """\
from mulligan.nodes import Config, node

class Rule(Config):
    flags: dict[str, bool] = {}
    otherwise: "Rule | None" = None

@node("acme:rule")
async def rule(config: Rule, context):
    "Applies a rule."
"""


def test_a_node_of_ones_own_has_a_form_though_its_config_holds_itself(plain, open_page):
    (plain.folder / "own_node.py").write_text(OWN_NODE)
    page = open_page(plain.serve(**TOKENS, MULLIGAN_NODES="own_node").url)
    deploy(plain)
    desk = Desk(page, plain.name, "report")
    desk.field("Node type", "combobox").select_option("acme:rule")
    desk.field("Add to Flags").fill("urgent")
    page.keyboard.type("\ntrue")
    assert "flags: {urgent: true}" in desk.file()
