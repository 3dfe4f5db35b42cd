import asyncio
import base64
import itertools

import pytest

from tests.support.far_sides import cancel, verdict
from tests.support.http_server import Reply
from tests.support.nodes import NodeBench, run_node


def issuer(**extra):
    numbers = itertools.count(1)
    return lambda _: Reply(
        body={"access_token": f"access-token-{next(numbers)}", **extra}, delay_seconds=0.05
    )


def config_for(server, *replies, **client):
    oauth2 = {"tokenUrl": server.url + "/token", "clientId": "shop", "clientSecret": "s3:cret", **client}
    return {"method": "POST", "url": server.route("/api", *replies), "auth": {"oauth2": oauth2}}


def tokens_sent(server):
    return [
        each.headers["Authorization"].removeprefix("Bearer access-token-") for each in server.requests("/api")
    ]


async def test_concurrent_steps_share_one_token_and_none_records_it(server):
    server.route("/token", issuer(expires_in=3600))
    config = config_for(
        server, lambda each: Reply(body=each.headers["Authorization"]), scope=["read", "write"]
    )
    async with NodeBench() as bench:
        results = await asyncio.gather(*(bench.run("http-request", config) for _ in range(10)))
    [asked] = server.requests("/token")
    assert asked.form() == {"grant_type": "client_credentials", "scope": "read write"}
    assert base64.b64decode(asked.headers["Authorization"].split()[1]) == b"shop:s3%3Acret"
    assert tokens_sent(server) == ["1"] * 10
    assert not any("access-token" in result.output["body"] for result in results)


async def test_the_client_may_sign_in_with_the_form(server):
    server.route("/token", issuer())
    await run_node("http-request", config_for(server, clientAuth="body"))
    [asked] = server.requests("/token")
    assert (asked.form()["client_secret"], asked.headers["Authorization"]) == ("s3:cret", None)


async def test_another_secret_or_an_expired_token_means_a_new_token(server):
    server.route("/token", issuer(expires_in=3600))
    async with NodeBench() as bench:
        await bench.run("http-request", config_for(server))
        server.route("/token", Reply(body={"access_token": "access-token-2", "expires_in": "0"}))
        for _ in range(2):
            await bench.run("http-request", config_for(server, clientSecret="another"))
    assert (tokens_sent(server), len(server.requests("/token"))) == (["1", "2", "2"], 3)


async def test_a_401_renews_the_token_once_for_all_and_resends_an_upload_whole(server, tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b")
    server.route("/token", issuer())
    config = config_for(
        server, lambda each: Reply(401 if each.headers["Authorization"].endswith("1") else 200)
    )
    async with NodeBench() as bench:
        attempts = (bench.run("http-request", config | {"file": str(path)}) for _ in range(5))
        assert [result.output["status"] for result in await asyncio.gather(*attempts)] == [200] * 5
    assert len(server.requests("/token")) == 2
    assert {each.body for each in server.requests("/api")} == {b"a,b"}


async def test_a_second_401_is_an_auth_failure(server):
    server.route("/token", issuer())
    result = await run_node("http-request", config_for(server, Reply(401)))
    assert (verdict(result), tokens_sent(server)) == (("auth", "HTTP_401", "none"), ["1", "2"])


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply(400, {"error": "invalid_client"}), "auth"),
        (Reply(401), "auth"),
        (Reply(404), "config"),
        (Reply(429), "rate-limit"),
        (Reply(503), "server"),
        (Reply(drop=True), "connection"),
        (Reply(body={"token": "misnamed-token"}), "auth"),
    ],
)
async def test_a_failure_to_get_a_token_has_no_effect(server, reply, kind):
    server.route("/token", reply)
    error = (await run_node("http-request", config_for(server))).error
    assert (error.kind, error.effect, len(server.requests())) == (kind, "none", 1)
    assert "misnamed-token" not in repr(error)


async def test_waiting_steps_share_a_refusal_but_a_later_one_asks_again(server):
    server.route("/token", Reply(401, delay_seconds=0.5), issuer())
    async with NodeBench() as bench:
        await bench.run("http-request", {"url": server.route("/warm")})
        results = await asyncio.gather(*(bench.run("http-request", config_for(server)) for _ in range(5)))
        assert ({result.error.kind for result in results}, len(server.requests("/token"))) == ({"auth"}, 1)
        assert (await bench.run("http-request", config_for(server))).output["status"] == 200


async def test_cancelling_the_step_that_fetches_the_token_strands_no_other(server):
    server.route("/token", Reply(delay_seconds=600), issuer())
    async with NodeBench() as bench:
        first = asyncio.create_task(bench.run("http-request", config_for(server)))
        await asyncio.to_thread(server.wait_for, "/token")
        second = asyncio.create_task(bench.run("http-request", config_for(server)))
        await cancel(first)
        assert (await second).output["status"] == 200
