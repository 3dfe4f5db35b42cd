"""Requests on a connection: what it adds, and that nothing leaves its URL."""

import pytest

from tests.support.far_sides import verdict
from tests.support.http_server import Reply
from tests.support.nodes import NodeBench, connection, run_node

KEY = {"SHOP": "a-long-shop-key"}


def shop(server, path="/api", **settings):
    return connection(server.url + path, auth={"bearer": "${{ secrets.SHOP }}"}, **settings)


async def request(on, config=None, input=None, slug="http-request"):
    return await run_node(slug, config, input, secrets=KEY, connection=on)


@pytest.mark.parametrize(
    ("base", "url", "target"),
    [
        ("/api", "/orders", "/api/orders"),
        ("/api/", "orders?page=2", "/api/orders?page=2"),
        ("", "/orders/", "/orders/"),
        ("/api", "", "/api"),
        ("/api/", None, "/api/"),
        ("/api", "?page=2", "/api?page=2"),
        ("/api?v=3", "/orders?page=2#top", "/api/orders?v=3&page=2"),
        ("/api", "models:list", "/api/models:list"),
        ("/api", "/files/${{ input }}", "/api/files/a%2Fb..c"),
        ("", "@elsewhere/orders", "/@elsewhere/orders"),
        ("", ".elsewhere:1/orders", "/.elsewhere:1/orders"),
    ],
)
async def test_the_url_is_a_path_below_the_connections(server, base, url, target):
    await request(shop(server, base), {} if url is None else {"url": url}, "a/b..c")
    assert [each.target for each in server.requests()] == [target]


async def test_a_connection_adds_its_credentials_and_headers_and_they_are_not_recorded(server):
    server.route("/api/orders")
    on = shop(server, headers={"X-Shop": "7", "Accept": "text/csv", "X-Trace": "on"})
    result = await request(on, {"url": "/orders", "headers": {"accept": "text/xml", "x-trace": None}})
    (sent,) = server.requests()
    assert sent.headers["authorization"] == "Bearer a-long-shop-key"
    assert (sent.headers["x-shop"], sent.headers["accept"], sent.headers["x-trace"]) == (
        "7",
        "text/xml",
        None,
    )
    assert result.config["url"] == f"{server.url}/api/orders"
    assert result.config["auth"] == {"bearer": "[secret]"}


async def test_a_connection_whose_url_is_a_secret_is_not_recorded(server):
    server.route("/hooks/abcdef/orders")
    on, secrets = connection("${{ secrets.HOOK }}"), {"HOOK": f"{server.url}/hooks/abcdef"}
    result = await run_node("http-request", {"url": "/orders"}, secrets=secrets, connection=on)
    assert result.output["status"] == 200
    assert "abcdef" not in str(result.config)


@pytest.mark.parametrize(
    "path",
    [
        "../admin",
        "/orders/../../admin",
        "%2e%2e/admin",
        "/.%2E/admin",
        "/..%2fadmin",
        "/%252e%252e%252fadmin",
        "/..;/admin",
        "/a\\..\\..\\admin",
        "/a%5c..%5c..%5cadmin",
        "/.. /admin",
        "/%2e%2e",
        "/${{/%2e%2e/%2e%2e/admin",
        "//HOST/api/orders",
        "\\\\HOST/api",
        "http://HOST/api/orders",
        " HTTP://HOST/api",
        "http://OWN@HOST/api",
        "http://OWN/admin",
        "http://OWN/api-admin",
        "http://OWN/api/%2e%2e/admin",
        "https://OWN/api",
    ],
)
async def test_no_data_leaves_the_connection(server, other, path):
    path = path.replace("HOST", f"127.0.0.1:{other.port}").replace("OWN", f"127.0.0.1:{server.port}")
    result = await request(shop(server), {"url": "${{ input }}"}, path)
    assert verdict(result) in [("data", "OUTSIDE_CONNECTION", "none"), ("data", "UNSAFE_VALUE", "none")]
    assert server.requests() == other.requests() == []


async def test_a_value_cannot_climb_with_slashes_that_a_server_decodes(server):
    result = await request(shop(server), {"url": "/files/${{ input }}"}, "../../admin")
    assert verdict(result) == ("data", "OUTSIDE_CONNECTION", "none")
    assert server.requests() == []


async def test_data_cannot_name_another_host_in_a_header(server):
    result = await request(shop(server), {"headers": "${{ input }}"}, {"HOST": "elsewhere"})
    assert verdict(result) == ("data", "OUTSIDE_CONNECTION", "none")
    assert server.requests() == []


async def test_the_far_sides_own_link_may_be_polled(server):
    link = server.route("/api/jobs/7", Reply(body={"done": True}))
    config = {"url": "${{ input }}", "until": "${{ response.body.done }}"}
    result = await request(shop(server), config, f"{link}?full=1", "poll")
    assert result.output["body"] == {"done": True}
    assert server.requests()[0].target == "/api/jobs/7?full=1"


async def test_a_redirect_is_followed_only_below_the_connection(server, other):
    server.route("/api/new", Reply(body="here"))
    places = {"moved": "/api/new", "up": "/admin", "away": other.route("/api/new")}
    for name, place in places.items():
        server.route(f"/api/{name}", Reply(302, headers={"location": place}))
    assert (await request(shop(server), {"url": "/moved"})).output["body"] == "here"
    for name in ("up", "away"):
        assert verdict(await request(shop(server), {"url": name}))[:2] == ("config", "OUTSIDE_CONNECTION")
    assert server.requests("/admin") == other.requests() == []


@pytest.mark.parametrize("leaving", ["../admin", "OTHER/api/orders"])
async def test_pages_are_followed_only_below_the_connection(server, other, leaving):
    links = [f"{server.url}/api/orders?page=2", leaving.replace("OTHER", other.url)]
    server.route("/api/orders", *(Reply(body={"next": link}) for link in links))
    config, memo = {"url": "/orders", "next": "${{ response.body.next }}"}, None
    async with NodeBench(KEY) as bench:
        for _ in links:
            memo = (await bench.run("paginate", config, memo=memo, connection=shop(server))).memo
        result = await bench.run("paginate", config, memo=memo, connection=shop(server))
    assert verdict(result) == ("data", "OUTSIDE_CONNECTION", "none")
    assert [each.headers["authorization"] for each in server.requests()] == ["Bearer a-long-shop-key"] * 2
    assert other.requests() == []


async def test_a_prompt_takes_its_endpoint_and_key_from_a_connection(server):
    server.route("/v1/chat/completions", Reply(body={"choices": [{"message": {"content": "Hello"}}]}))
    result = await request(shop(server, "/v1"), {"model": "m", "prompt": "Hi"}, slug="ai-prompt")
    assert result.output["text"] == "Hello"
    assert server.requests()[0].headers["authorization"] == "Bearer a-long-shop-key"
