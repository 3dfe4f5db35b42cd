"""`mulligan demo` and `mulligan practice`."""

import signal
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from ...client import Client, Settings
from ...client.filters import IncompleteFilter
from ...core.errors import RefusedError
from ...operations.definitions import Text
from ...operations.runs.lists import Run
from ..exits import Exit, exit_for_run
from ..runner import run_with_client
from ..terminal import json_text, messages, out, print_json, suggest
from ..views.events import follow
from ..views.fields import SHORT_ID
from ..views.runs import print_run
from .far_sides import show_far_sides
from .shop import Shop


def demo(
    serve: Annotated[bool, Option("--serve", help="Open the console on a small company's last day.")] = False,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port of --serve.")] = 8400,
) -> None:
    """Run bundled workflows against their own flaky services on loopback.

    It shows retries, Retry-After, a timeout, a routed error, a parked bundle and its resume, and then an
    outage, `reconcile` and a shared rate limit. It uses a temporary store, whatever the settings say, and
    leaves nothing behind.
    """
    if serve:
        from .company.day import serve_demo  # the web layer is slow to import

        serve_demo(port)
        return

    shop = Shop(flaky=["/orders"], troubled=["/rates"])
    with TemporaryDirectory(prefix="mulligan-demo-") as home, shop:

        async def work(client: Client) -> Exit:
            run = await _next_morning(client, await _bad_night(client, shop))
            messages.lines([[], [(f"The shop has booked {', '.join(shop.booked)}.", "bold")], []])
            print_run(run)
            await show_far_sides(client)
            suggest("Now try a workflow of your own", "run FILE")
            return exit_for_run(run["status"])

        run_with_client(work, Settings(home=Path(home)))


def practice(
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port; 0 takes a free one.")] = 8080,
) -> None:
    """Start a shop on loopback to try workflows on, and print each request that it answers.

    GET /orders and /rates answer at every third try. POST /bookings refuses a bad postcode. It keeps nothing.
    """
    try:
        shop = Shop(port, flaky=["/orders", "/rates"])
    except OSError as error:
        raise RefusedError(f"Cannot listen on {port}: {error.strerror}. Choose another --port.") from None
    shop.on_answer = lambda request, status, data: messages.line(f"{request}  {status}  {json_text(data)}")
    with suppress(KeyboardInterrupt), shop:
        messages.line(f"The practice shop is open at {shop.url}. Ctrl-C closes it.")
        if out.as_json:
            print_json({"url": shop.url})
        signal.pause()


async def _bad_night(client: Client, shop: Shop) -> Run:
    """Retries, a timeout and a routed error, and at the end one order is parked."""
    story = "A nightly job books three orders, and the shop that it calls is having a bad night."
    _announce(story, "run nightly-orders.yaml")
    source = files(__package__).joinpath("workflow.yaml").read_text(encoding="utf-8")
    run = await client.runs.start(Text(source, "nightly-orders.yaml"), vars={"shop": shop.url})
    await follow(client, run["id"])
    return await client.runs.show(run["id"])


async def _next_morning(client: Client, run: Run) -> Run:
    """The parked order is corrected and resumed."""
    [record] = (await client.incomplete.list(IncompleteFilter(run=run["id"])))["items"]
    order = record["item"]
    corrected = {**order, "postcode": order["postcode"].replace("O", "0")}
    story = f"Order {order['order']} has a letter O in its postcode. Correct it, and resume that order alone."
    _announce(story, f"incomplete resume {record['id'][:SHORT_ID]} --item '{json_text(corrected)}'")
    await client.incomplete.resume([record["id"]], edit={"item": corrected}, reason="a typo", detach=True)
    await follow(client, run["id"], run["seq"])
    return await client.runs.show(run["id"])


def _announce(story: str, command: str) -> None:
    messages.lines([[], [(story, "bold")], [(f"$ mulligan {command}", "cyan")]])
