import asyncio
from dataclasses import replace

import pytest

from mulligan.nodes.builtin.email import delivery
from mulligan.nodes.builtin.email.delivery import send_email
from tests.support.far_sides import cancel, happens, verdict
from tests.support.http_server import closed_port
from tests.support.nodes import NodeBench, run_node
from tests.support.smtp_server import DROP, HANG, SmtpServer

LOGIN = ("ann@shop.test", "p@ss/word")
MANY = [f"u{number}@shop.test" for number in range(7)]
THREE_AT_MOST = (3, "452 4.5.3 Too many recipients")


async def send(url, input=None, **config):
    defaults = {
        "smtp": url,
        "from": "feed@shop.test",
        "to": "ops@shop.test",
        "subject": "Hi",
        "text": "Hello",
    }
    return await run_node("send-email", defaults | config, input)


def signed_in(server):
    return server.url.replace("//", "//ann%40shop.test:p%40ss%2Fword@")


async def test_a_mail_reaches_everyone_with_its_text_intact(tmp_path):
    (path := tmp_path / "Bücher.csv").write_bytes(b"\xff\x00a;b\n")
    with SmtpServer() as server:
        result = await send(
            server.url,
            to='"Müller, Jörg" <j@shop.test>, b@bücher.test',
            cc=["c@shop.test"],
            bcc="hidden@shop.test",
            subject="Größe ✓\n",
            text="Grüße\n.\nEnde",
            html="<b>Grüße</b>",
            attachments=[str(path)],
        )
    [mail] = server.mails
    everyone = ["j@shop.test", "b@xn--bcher-kva.test", "c@shop.test", "hidden@shop.test"]
    assert mail.recipients == everyone
    assert result.output == {"messageId": mail.message["Message-ID"], "accepted": everyone, "refused": {}}
    assert (mail.message["Subject"], mail.message["To"].addresses[0].display_name) == (
        "Größe ✓",
        "Müller, Jörg",
    )
    assert mail.message.get_body(("plain",)).get_content().splitlines() == ["Grüße", ".", "Ende"]
    assert mail.message.get_body(("html",)).get_content().strip() == "<b>Grüße</b>"
    [attached] = mail.message.iter_attachments()
    assert (attached.get_filename(), attached.get_payload(decode=True)) == ("Bücher.csv", path.read_bytes())
    assert mail.raw.isascii()
    assert b"hidden" not in mail.raw
    assert not send_email.repeats({})


async def test_a_non_ascii_mailbox_needs_a_server_that_takes_it():
    with SmtpServer() as modern, SmtpServer(enable_SMTPUTF8=False) as old:
        await send(modern.url, to="jörg@shop.test")
        assert verdict(await send(old.url, to="jörg@shop.test")) == ("data", "BAD_ADDRESS", "none")
    assert modern.mails[0].recipients == ["jörg@shop.test"]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("subject", "Hi\r\nBcc: more@shop.test"),
        ("to", "a@shop.test\nBcc: more@shop.test"),
        ("from", "a@shop.test\u2028b"),
        ("to", "a@shop.test; b@shop.test"),
        ("to", "a@shop.test b@shop.test"),
        ("to", "=?utf-8?q?a=0D=0ABcc:_x?= <a@shop.test>"),
        ("to", "=?utf-8?b?PT91dGYtOD9xP2E9MEQ9MEFCY2M6X3g/PQ==?= <a@shop.test>"),
        ("to", "nobody"),
        ("to", "a@"),
        ("to", ""),
        ("from", "a@shop.test, b@shop.test"),
        ("attachments", "absent.csv"),
    ],
)
async def test_a_malformed_mail_is_not_sent(key, text):
    with SmtpServer() as server:
        error = (await send(server.url, text, **{key: "${{ input }}"})).error
    assert (error.kind, error.effect, server.mails) == ("data", "none", [])


async def test_an_encoded_word_in_the_subject_stays_text():
    subject = "=?utf-8?q?a=0D=0ABcc:_more@shop.test?= ü" * 4
    with SmtpServer() as server:
        await send(server.url, subject, subject="${{ input }}")
    assert (server.mails[0].message["Subject"], server.mails[0].message["Bcc"]) == (subject, None)


async def test_attachments_past_the_limit_are_refused(tmp_path):
    with (path := tmp_path / "big.bin").open("wb") as file:
        file.truncate(65 * 2**20)
    result = await send(f"smtp://127.0.0.1:{closed_port()}", attachments=str(path))
    assert verdict(result) == ("data", "VALUE_TOO_LARGE", "none")


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ({"MAIL": "421 closing"}, ("server", "SMTP_421", "none")),
        ({"MAIL": "553 not your address"}, ("config", "SMTP_553", "none")),
        ({"ops@shop.test": "450 greylisted"}, ("server", "SMTP_450", "none")),
        ({"ops@shop.test": "550 no such user"}, ("data", "SMTP_550", "none")),
        ({"ops@shop.test": DROP}, ("connection", "CONNECTION_FAILED", "none")),
        ({"BEGIN": DROP}, ("connection", "CONNECTION_FAILED", "none")),
        ({"BEGIN": "554 no valid recipients"}, ("data", "SMTP_554", "none")),
        ({"DATA": "451 try later"}, ("server", "SMTP_451", "none")),
        ({"DATA": "554 spam"}, ("data", "SMTP_554", "none")),
        ({"DATA": DROP}, ("connection", "CONNECTION_LOST", "unknown")),
    ],
)
async def test_the_reply_and_its_moment_decide_kind_and_effect(replies, expected):
    with SmtpServer(replies) as server:
        assert verdict(await send(server.url)) == expected


@pytest.mark.parametrize(
    ("replies", "unavailable"),
    [
        ({"MAIL": "502 not implemented"}, False),
        ({"MAIL": "503 authenticate first"}, False),
        ({"ops@shop.test": "504 need a fully qualified address"}, False),
        ({"MAIL": DROP}, True),
    ],
)
async def test_a_reply_that_has_the_number_of_a_gateway_error_is_no_outage(replies, unavailable):
    with SmtpServer(replies) as server:
        assert (await send(server.url)).error.unavailable is unavailable


async def test_an_unreachable_server_or_a_bad_url_has_no_effect():
    refused = await send(f"smtp://127.0.0.1:{closed_port()}")
    assert verdict(refused) == ("connection", "CONNECTION_REFUSED", "none")
    assert verdict(await send("http://127.0.0.1")) == ("config", "BAD_URL", "none")


async def test_one_refused_recipient_stops_the_mail_unless_it_may_be_skipped():
    to = ["ops@shop.test", "gone@shop.test"]
    with SmtpServer({"gone@shop.test": "550 no such user"}) as server:
        stopped = await send(server.url, to=to)
        assert (verdict(stopped), server.mails) == (("data", "SMTP_550", "none"), [])
        skipped = await send(server.url, to=to, skipRefused=True)
    assert stopped.details["refused"] == skipped.output["refused"] == {"gone@shop.test": "550 no such user"}
    assert server.mails[0].recipients == skipped.output["accepted"] == ["ops@shop.test"]


@pytest.mark.parametrize("mode", ["tls", "starttls"])
async def test_a_login_goes_over_tls_to_a_trusted_server_only(tls, mode, monkeypatch):
    monkeypatch.setattr(delivery, "is_loopback", lambda host: False)
    with SmtpServer(login=LOGIN, **{mode: tls}) as server:
        assert (await send(signed_in(server))).output["accepted"]
        monkeypatch.delenv("SSL_CERT_FILE")
        assert verdict(await send(signed_in(server))) == ("config", "BAD_CERTIFICATE", "none")
    assert ([mail.encrypted for mail in server.mails], server.logins) == ([True], [LOGIN])


async def test_a_password_goes_in_clear_only_to_loopback(monkeypatch):
    with SmtpServer(login=LOGIN) as server:
        assert (await send(signed_in(server))).output["accepted"]
        monkeypatch.setattr(delivery, "is_loopback", lambda host: False)
        assert verdict(await send(signed_in(server))) == ("config", "TLS_REQUIRED", "none")
    assert server.logins == [LOGIN]


async def test_starttls_can_be_demanded_or_declined(tls):
    with SmtpServer() as plain, SmtpServer(starttls=tls) as secure:
        assert (await send(plain.url + "?starttls=required")).error.kind == "config"
        await send(secure.url + "?starttls=never")
    assert (plain.mails, secure.mails[0].encrypted) == ([], False)


async def test_a_wrong_or_missing_login_is_an_auth_failure():
    with SmtpServer(login=("ann", "other")) as server:
        assert verdict(await send(signed_in(server))) == ("auth", "SMTP_535", "none")
        assert verdict(await send(server.url)) == ("auth", "SMTP_530", "none")


async def test_cancelling_cuts_the_connection():
    with SmtpServer({"ops@shop.test": HANG}) as server:
        attempt = asyncio.create_task(send(server.url))
        assert await happens(server.hanging)
        await cancel(attempt)
        assert await happens(server.abandoned)
    assert not server.mails


def served(server):
    return [address for mail in server.mails for address in mail.recipients]


@pytest.mark.parametrize("moment", ["MAIL", "ops@shop.test", "BEGIN"])
async def test_a_server_that_stalls_before_the_content_has_no_effect(moment):
    with SmtpServer({moment: HANG}) as server:
        async with NodeBench() as bench, asyncio.timeout(20):
            task = bench.task(
                "send-email", {"smtp": server.url, "from": "a@shop.test", "to": "ops@shop.test"}
            )
            result = await bench.attempt(replace(task, action=replace(task.action, timeout_seconds=2)))
    assert (verdict(result), server.mails) == (("timeout", "SMTP_STALLED", "none"), [])


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("reply", ["452 Too many", "552 Too many", "550 5.5.3 Limit reached"])
async def test_recipients_beyond_the_servers_limit_get_the_same_mail_once(skip, reply):
    with SmtpServer(limit=(3, reply)) as server:
        output = (await send(server.url, to=MANY, skipRefused=skip)).output
    assert (served(server), output["accepted"], output["refused"]) == (MANY, MANY, {})
    assert [mail.raw for mail in server.mails] == [server.mails[0].raw] * 3


async def test_a_mailbox_that_is_named_twice_gets_one_mail():
    with SmtpServer() as server:
        await send(server.url, to="ops@Shop.test", cc="ops@shop.test")
    assert served(server) == ["ops@shop.test"]


@pytest.mark.parametrize("limit", [None, THREE_AT_MOST])
@pytest.mark.parametrize("reply", ["450 4.2.0 Greylisted", "452 4.2.2 Mailbox full"])
async def test_a_passing_refusal_is_never_skipped_so_a_retry_reaches_everyone_once(limit, reply):
    with SmtpServer({MANY[1]: "550 no such user", MANY[5]: reply}, limit=limit) as server:
        first = await send(server.url, to=MANY, skipRefused=True)
        assert (verdict(first), server.mails) == (("server", f"SMTP_{reply[:3]}", "none"), [])
        del server.replies[MANY[5]]
        output = (await send(server.url, to=MANY, skipRefused=True)).output
    assert served(server) == output["accepted"] == [MANY[0], *MANY[2:]]
    assert output["refused"] == {MANY[1]: "550 no such user"}


@pytest.mark.parametrize(
    ("replies", "in_doubt"),
    [
        ({"DATA": [None, "451 busy"]}, []),
        ({MANY[4]: [None, "450 later"]}, []),
        ({"DATA": [None, DROP]}, MANY[3:6]),
    ],
)
async def test_a_mail_that_reached_some_says_whom_and_is_not_tried_again(replies, in_doubt):
    with SmtpServer(replies, limit=THREE_AT_MOST) as server:
        result = await send(server.url, to=MANY, skipRefused=True)
    assert (served(server), result.error.effect, result.outcome.final) == (MANY[:3], "unknown", True)
    assert (result.details["inDoubt"], result.details["unsent"]) == (in_doubt, MANY[3 + len(in_doubt) :])
    assert "the first 3 got the mail, up to u2@shop.test" in result.error.message
