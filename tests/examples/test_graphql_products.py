import threading

from mulligan.client.testing import run_workflow
from tests.support.command import ROOT, eventually
from tests.support.http_server import Reply

EXAMPLE = ROOT / "examples/graphql-products.yaml"
PRODUCTS = [{"id": number, "title": f"Tea {number}"} for number in range(5)]


def page(request):
    start = int(request.json()["variables"].get("after", "at=0").removeprefix("at="))
    about = {"hasNextPage": bool(PRODUCTS[start + 2 :]), "endCursor": f"at={start + 2}"}
    return Reply(body={"data": {"products": {"nodes": PRODUCTS[start : start + 2], "pageInfo": about}}})


def stock(shop, *replies):
    shop.route("/graphql", *replies)
    for product in PRODUCTS:
        shop.route(f"PUT /products/{product['id']}")


def indexed(shop):
    return [request.json() for request in shop.requests() if request.method == "PUT"]


async def test_every_product_is_indexed_although_a_page_fails_once(shop):
    stock(shop, page, Reply(500), page)
    result = await run_workflow(EXAMPLE, vars={"shop": shop.url, "search": shop.url})
    assert (result.status, indexed(shop)) == ("succeeded", PRODUCTS), result.story


def test_after_a_kill_the_pages_go_on_from_their_cursor(isolated, shop):
    stock(shop, page, Reply(gate=threading.Event()), page)
    path = isolated.folder / "products.yaml"
    path.write_text(
        EXAMPLE.read_text()
        .replace("https://shop.example", shop.url)
        .replace("https://search.example", shop.url)
    )
    engine = isolated.serve()
    isolated("deploy", path)
    run = isolated.json("run", "graphql-products", "--detach")["id"]
    shop.wait_for("/graphql", 2)
    engine.kill()
    isolated.serve()

    eventually(lambda: isolated.json("show", run)["status"] == "succeeded")
    asked = [request.json()["variables"] for request in shop.requests("/graphql")]
    assert asked == [{"first": 100}] + [{"first": 100, "after": f"at={at}"} for at in (2, 2, 4)]
    assert indexed(shop) == PRODUCTS
    isolated("replay", run)
