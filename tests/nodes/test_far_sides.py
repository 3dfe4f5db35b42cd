"""Which far side each built-in names, and what its failures say about that."""

import pytest

from mulligan.core.far_sides.verdicts import verdict_on
from mulligan.nodes import Context, NodeError, node
from tests.runtime.sample_nodes import Anything, answering, blocking_call
from tests.support.far_sides import verdict
from tests.support.http_server import Reply, closed_port
from tests.support.nodes import NodeBench, connection, run_node
from tests.support.sftp_server import SftpServer
from tests.support.smtp_server import SmtpServer

MAIL = {"from": "a@shop.test", "to": "b@shop.test"}
KEYS = {"accessKeyId": "key", "secretAccessKey": "secret"}
QUERY = {"query": "SELECT 1"}


async def far_side(slug, config, input=None, secrets=None, nodes=()):
    """Nothing is sent."""
    async with NodeBench(secrets, nodes) as bench:
        task = bench.task(slug, config, input)
        prepared = bench.runner.prepare_now(task) or await bench.runner.prepare(task)
    assert prepared.outcome is None, prepared.outcome
    return prepared.far_side


@pytest.mark.parametrize(
    ("slug", "config", "expected"),
    [
        ("http-request", {"url": "https://ann:pw@Shop.test:443/a?b"}, "https://shop.test"),
        ("http-request", {"url": "http://shop.test", "saveTo": "sftp://files.test/a"}, "http://shop.test"),
        ("ai-prompt", {"baseUrl": "https://ai.test/v1", "model": "m", "prompt": "p"}, "https://ai.test"),
        ("sql", {"database": "postgres://ann:pw@db.test:5432/a", **QUERY}, "postgresql://db.test"),
        (
            "sql",
            {"database": "postgresql://one.test:6432,two.test:1/a", **QUERY},
            "postgresql://one.test:6432",
        ),
        ("sql", {"database": "postgresql:///a?host=db.test&port=6432", **QUERY}, "postgresql://db.test:6432"),
        ("sql", {"database": "postgresql:///a?host=/run/postgresql", **QUERY}, None),
        ("sql", {"database": "postgresql://ann:12/34@db.test/a", **QUERY}, None),
        ("send-email", {"smtp": "smtp://ann:pw@mail.test:587", **MAIL}, "smtp://mail.test:587"),
        ("send-email", {"smtp": "smtp://ann:12/34@mail.test", **MAIL}, None),
        ("read-csv", {"path": "sftp://ann:12#34@files.test:22/a"}, "sftp://files.test"),
        (
            "list-files",
            {"path": "s3://in/", "s3": {"region": "eu-west-1"}},
            "https://s3.eu-west-1.amazonaws.com",
        ),
        (
            "delete-file",
            {"path": "s3://in/a", "s3": {"endpoint": "http://s3.test:90/x"}},
            "http://s3.test:90",
        ),
        ("read-file", {"path": "inbox/a"}, None),
        ("read-file", {"path": "sftp://bad host/a"}, None),
        ("copy-file", {"from": "sftp://one.test/a", "to": "inbox/"}, "sftp://one.test"),
        ("move-file", {"from": "sftp://one.test/a", "to": "sftp://two.test/"}, "sftp://two.test"),
    ],
)
async def test_a_built_in_names_the_server_that_it_calls(slug, config, expected, monkeypatch):
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    assert await far_side(slug, config) == expected


async def test_an_undo_or_confirm_names_the_server_of_its_step():
    def output(to, source):
        return {"transaction": {"file": {"path": to, "depth": 1}, "from": {"path": source, "depth": 1}}}

    assert await far_side("files/publish", {}, output("sftp://two.test/a", "/a")) == "sftp://two.test"
    assert await far_side("files/move-back", {}, output("/a", "sftp://one.test/a")) == "sftp://one.test"
    assert await far_side("files/move-back", {}, output("/a", "/b")) is None
    assert await far_side("files/discard", {}, "an operator's output") is None


@pytest.mark.parametrize(
    ("url", "secret"),
    [
        ("${{ secrets.IT }}", "https://tenant7.hooks.test/"),
        ("${{ secrets.IT }}", "https://Tenant7.hooks.test:443"),
        ("${{ secrets.IT }}/orders", "https://tenant7.hooks.test/services/abc"),
        ("https://${{ secrets.IT }}.hooks.test/a", "Tenant7"),
        ("https://${{ secrets.IT | replace('-', '') }}.hooks.test/a", "tenant-7"),
        ("https://tenant7.hooks.test/a", "tenant7.hooks.test"),
    ],
)
async def test_a_host_that_is_a_secret_goes_by_one_other_name(url, secret):
    name = await far_side("http-request", {"url": url}, secrets={"IT": secret})
    assert name == await far_side(
        "http-request", {"url": "https://${{ secrets.IT }}"}, secrets={"IT": "tenant7.hooks.test"}
    )
    assert name != await far_side(
        "http-request", {"url": "https://${{ secrets.IT }}"}, secrets={"IT": "tenant8.hooks.test"}
    )
    assert name.startswith("https://secret-")
    assert "tenant" not in name


@pytest.mark.parametrize(
    ("slug", "config", "secret", "expected"),
    [
        ("http-request", {"url": "https://shop.test/${{ secrets.IT }}"}, "hook-key", "https://shop.test"),
        (
            "sql",
            {"database": "${{ secrets.IT }}", **QUERY},
            "postgresql://a:postgres@db/x",
            "postgresql://db",
        ),
        (
            "send-email",
            {"smtp": "${{ secrets.IT }}", **MAIL},
            "smtp://a:hunter2@mail.test",
            "smtp://mail.test",
        ),
    ],
)
async def test_a_host_that_messages_show_keeps_its_name(slug, config, secret, expected):
    assert await far_side(slug, config, secrets={"IT": secret}) == expected


async def test_an_own_node_names_a_url_or_none():
    fixed = answering(lambda *_: None, far_side="https://bank.test/api")
    from_input = answering(lambda *_: None, far_side=lambda config, context: context.input)
    assert await far_side("test:answer", {}, nodes=[fixed]) == "https://bank.test"
    assert (
        await far_side("test:answer", {}, "amqp://queue.test:1", nodes=[from_input]) == "amqp://queue.test:1"
    )
    assert await far_side("test:answer", {}, nodes=[answering(lambda *_: None)]) is None
    with pytest.raises(ValueError, match="far_side must be a URL"):
        node("acme:pay", far_side="bank")


@pytest.mark.parametrize(
    ("error", "unavailable"),
    [
        (NodeError("connection", "X", ""), True),
        (NodeError("timeout", "X", "", unavailable=False), False),
        (NodeError("server", "X", "", status=504), True),
        (NodeError("server", "X", "", status=500), False),
        (NodeError("rate-limit", "X", "", status=503), False),
    ],
)
async def test_a_node_may_state_whether_its_far_side_is_unavailable(error, unavailable):
    @node("test:fail")
    async def fail(config: Anything, context: Context):
        raise error

    assert (await run_node("test:fail", nodes=[fail])).error.unavailable is unavailable


async def test_a_worker_uses_a_connection_and_says_that_it_is_unavailable():
    on = connection(f"http://127.0.0.1:{closed_port()}/api")
    result = await run_node("test:blocking-call", nodes=[blocking_call], connection=on)
    assert (result.prepared.far_side, verdict_on(result.outcome)) == (on.far_side, "unavailable")


async def said(slug, config, **fields):
    return verdict_on((await run_node(slug, config, **fields)).outcome)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply(502), "unavailable"),
        (Reply(drop=True), "unavailable"),
        (Reply(529), "unavailable"),
        (Reply(500), "answered"),
        (Reply(429), "rate-limit"),
        (Reply(429, {"error": {"code": "insufficient_quota"}}), "answered"),
    ],
)
async def test_what_a_models_answer_says(server, reply, expected):
    server.route("/chat/completions", reply)
    assert await said("ai-prompt", {"baseUrl": server.url, "model": "m", "prompt": "p"}) == expected


@pytest.mark.parametrize(
    ("status", "code", "expected"),
    [
        (503, "ServiceUnavailable", "unavailable"),
        (503, "SlowDown", "rate-limit"),
        (500, "InternalError", "answered"),
        (400, "RequestTimeout", "none"),
    ],
)
async def test_what_an_answer_of_s3_says(server, status, code, expected):
    server.route("/in/a", Reply(status, f"<Error><Code>{code}</Code></Error>"))
    assert await said("read-file", {"path": "s3://in/a", "s3": {"endpoint": server.url, **KEYS}}) == expected


@pytest.mark.parametrize(("reply", "expected"), [("421 closing", "unavailable"), ("451 later", "answered")])
async def test_what_a_mail_servers_reply_says(reply, expected):
    with SmtpServer({"MAIL": reply}) as server:
        assert await said("send-email", {"smtp": server.url, **MAIL}) == expected


@pytest.mark.parametrize(
    ("state", "expected"),
    [("57P03", "unavailable"), ("53300", "unavailable"), ("57014", "none"), ("55P03", "answered")],
)
async def test_what_an_error_of_postgres_says(services, state, expected):
    query = f"DO $$ BEGIN RAISE 'no' USING ERRCODE = '{state}'; END $$"
    assert await said("sql", {"database": services.database, "query": query}) == expected


async def test_a_job_that_takes_too_long_is_no_outage(server):
    config = {"url": server.route("/job"), "until": "${{ false }}", "maxWaitSeconds": 1}
    result = await run_node("poll", config, memo={"since": "2020-01-01T00:00:00+00:00"})
    assert (result.error.code, result.error.unavailable) == ("MAX_WAIT_PASSED", False)


async def test_the_failure_of_a_second_host_says_nothing_of_the_far_side(server, other, tmp_path):
    with SftpServer(tmp_path / "sftp") as sftp:
        down = f"sftp://127.0.0.1:{closed_port()}/a"
        moved = server.route("/moved", Reply(302, headers={"location": other.route("/", Reply(429))}))
        other.route("/in/a", Reply(403))
        access = {"sftp": sftp.access, "s3": {"endpoint": other.url, **KEYS}}
        for slug, config in [
            ("copy-file", {"from": down, "to": f"{sftp.url}/a"}),
            ("copy-file", {"from": f"{sftp.url}/missing", "to": "s3://in/a"} | {"sftp": {"password": "x"}}),
            ("copy-file", {"from": "s3://in/a", "to": f"{sftp.url}/a"}),
            ("http-request", {"url": server.route("/a"), "saveTo": down}),
            ("http-request", {"url": server.url, "method": "PUT", "file": "s3://in/a"}),
            ("http-request", {"url": moved}),
            ("send-email", {"smtp": f"smtp://127.0.0.1:{closed_port()}", "attachments": down, **MAIL}),
        ]:
            assert await said(slug, access | config) == "none", (slug, config)
        assert await said("copy-file", access | {"from": f"{sftp.url}/a", "to": down}) == "unavailable"


async def test_bad_data_that_was_never_sent_is_no_answer(server):
    config = {"url": server.url, "method": "POST", "headers": {"content-type": "text/csv"}, "body": {}}
    assert await said("http-request", config) == "none"
    assert await said("http-request", config | {"body": "a,b"}) == "answered"


async def test_steps_wait_for_the_issuer_of_their_token(server):
    client = {"tokenUrl": f"http://127.0.0.1:{closed_port()}", "clientId": "a", "clientSecret": "b"}
    assert await said("http-request", {"url": server.url, "auth": {"oauth2": client}}) == "unavailable"


@pytest.mark.parametrize(
    ("slug", "config", "code"),
    [
        ("http-request", {"url": "http://127.0.0.1:99999/"}, "BAD_URL"),
        ("sql", {"database": "mysql://127.0.0.1/a", **QUERY}, "BAD_URL"),
        ("send-email", {"smtp": "smtp://[", **MAIL}, "BAD_URL"),
        ("read-file", {"path": "s3://in/a", "s3": {"endpoint": "nowhere"}}, "BAD_ENDPOINT"),
    ],
)
async def test_a_bad_url_has_no_far_side_and_fails_clearly(slug, config, code):
    result = await run_node(slug, config)
    assert (result.prepared.far_side, verdict(result)) == (None, ("config", code, "none"))


@pytest.mark.parametrize(
    "settings",
    [
        {"auth": {"basic": {"username": "ann@shop.test", "password": "${{ secrets.IT }}"}}},
        {"auth": {"basic": "ann@shop.test:${{ secrets.IT }}"}},
        {"login": "ann%40shop.test:${{ secrets.IT }}@"},
    ],
)
async def test_a_mail_takes_its_server_and_login_from_a_connection(settings):
    with SmtpServer(login=("ann@shop.test", "p@ss/word")) as server:
        url = server.url.replace("//", "//" + settings.get("login", ""))
        on = connection(url, auth=settings.get("auth"))
        result = await run_node("send-email", MAIL, secrets={"IT": "p@ss/word"}, connection=on)
    assert result.output["accepted"] == ["b@shop.test"]
    assert "word" not in str(result.config)


@pytest.mark.parametrize(
    ("slug", "config", "on", "code"),
    [
        ("http-request", {}, connection("postgresql://db.test/a"), "BAD_CONNECTION"),
        ("sql", QUERY, connection("https://shop.test"), "BAD_URL"),
        ("sql", QUERY, connection("postgresql://db.test/a", auth={"bearer": "x"}), "BAD_CONNECTION"),
        (
            "sql",
            {"database": "postgresql://x/a", **QUERY},
            connection("postgresql://db.test/a"),
            "BAD_CONFIG",
        ),
    ],
)
async def test_a_connection_that_does_not_fit_its_node_is_refused(slug, config, on, code):
    assert verdict(await run_node(slug, config, connection=on)) == ("config", code, "none")
