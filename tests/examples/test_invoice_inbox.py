import json
import random
import threading
from base64 import b64encode

import httpx

from tests.support.command import ROOT, eventually
from tests.support.http_server import Reply, form_parts

HOOK, OTHER = "hook-5f3a9c1e7b20", "another-workflows-secret"


def test_an_invoice_is_kept_booked_and_mailed_byte_for_byte_across_a_kill(isolated, shop, mailbox):
    # The secret stands at each of the three places in a base64 group.
    noise = random.Random(1).randbytes(2**20)
    invoice = b"%PDF\r\n" + noise + b"\xff".join([OTHER.encode()] * 3) + b"\n\r\0"
    secrets = {"MULLIGAN_SECRET_INVOICE_HOOK": HOOK, "MULLIGAN_SECRET_OTHER": OTHER}
    isolated.settings = {**isolated.settings, **secrets}
    shop.route("/documents", Reply(gate=threading.Event()), Reply(201))
    example = (ROOT / "examples/invoice-inbox.yaml").read_text()
    example = example.replace("https://accounting.example", shop.url)
    (path := isolated.folder / "inbox.yaml").write_text(
        example.replace("smtp://mail.example:587", mailbox.url)
    )
    server = isolated.serve()
    isolated("deploy", path)

    run = httpx.post(
        f"{server.url}/hooks/invoice-inbox/scan",
        headers={"Authorization": f"Bearer {HOOK}"},
        data={"supplier": "ACME"},
        files={"invoice": ("../März.pdf", invoice, "application/pdf")},
        trust_env=False,
        timeout=60,
    ).json()["id"]
    shop.wait_for("/documents")
    server.kill()
    isolated.serve()
    eventually(lambda: isolated.json("show", run)["status"] == "succeeded")

    kept = {file.name: file.read_bytes() for file in (isolated.folder / "invoices").iterdir()}
    assert kept == {"März.pdf": invoice}
    assert form_parts(shop.requests("/documents")[-1]) == [
        ("supplier", None, None, b"ACME"),
        ("document", "März.pdf", "application/pdf", invoice),
    ]
    [mail] = mailbox.mails
    [attached] = mail.message.iter_attachments()
    assert (attached.get_filename(), attached.get_content()) == ("März.pdf", invoice)
    stored = b"".join(
        file.read_bytes() for file in isolated.folder.rglob("*") if file.is_file() and file.suffix != ".pdf"
    )
    stored += json.dumps(isolated.events(run)).encode()
    assert b64encode(invoice[:600]) in stored
    assert not any(b64encode(OTHER.encode()[at : at + 21]) in stored for at in range(3))
    isolated("replay", run)
