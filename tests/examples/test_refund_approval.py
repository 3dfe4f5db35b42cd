import re

import httpx

from mulligan.client.testing import Signal, run_workflow
from tests.support.command import ROOT, eventually

EXAMPLE = ROOT / "examples/refund-approval.yaml"
REFUND = {"order": "A-1001", "cents": 1250}
STUBS = dict.fromkeys(("ask", "pay", "escalate"))
DAY = 24 * 3600


async def test_a_refund_is_paid_or_declined_or_escalated():
    async def after(*signals):
        result = await run_workflow(EXAMPLE, REFUND, stubs=STUBS, signals=signals)
        assert result.status == "succeeded", result.story
        return [node for node in ("pay", "escalate") if result.attempts(node)], len(result.refused)

    assert await after(Signal("approval", choice="pay", after_seconds=DAY)) == (["pay"], 0)
    assert await after(Signal("approval", choice="decline"), Signal("approval", choice="pay")) == ([], 1)
    assert await after(Signal("approval", choice="pay", after_seconds=2 * DAY)) == (["escalate"], 1)


def test_the_mailed_link_pays_once_after_a_kill(isolated, shop, mailbox):
    shop.route("/refunds")
    isolated.settings = {**isolated.settings, "MULLIGAN_PUBLIC_URL": "https://mulligan.example"}
    engine = isolated.serve()
    path = isolated.folder / "refund-approval.yaml"
    source = EXAMPLE.read_text().replace("https://payments.example", shop.url)
    path.write_text(source.replace("smtp://mail.example", mailbox.url))
    isolated("deploy", path)
    run = isolated.json("run", "refund-approval", "--input", '{"order": "A-1001", "cents": 1250}', "--detach")
    eventually(lambda: isolated.json("show", run["id"])["signals"])
    engine.kill()
    engine = isolated.serve()
    [link] = re.findall(r"https://mulligan\.example(\S+)", mailbox.mails[0].message.get_content())

    with httpx.Client(base_url=engine.url, trust_env=False, timeout=60) as person:
        assert "Refund 12.5 EUR for order A-1001?" in person.get(link).text
        assert person.post(link, params={"choice": "pay"}).is_success
        assert person.post(link, params={"choice": "pay"}).status_code == 410

    isolated("wait", run["id"])
    assert ([request.json() for request in shop.requests("/refunds")], len(mailbox.mails)) == ([REFUND], 1)
    assert link.rpartition("/")[2] not in isolated("history", run["id"], "--json").out
    isolated("replay", run["id"])
