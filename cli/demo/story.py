"""The demo's story in two acts. Each can be played on any client."""

from importlib.resources import files

from ...client import Client
from ...client.filters import IncompleteFilter
from ...client.shapes import Run
from ...nodes.compiler import Compiled
from ..story import follow
from ..terminal import json_text, messages
from ..views import SHORT_ID
from .shop import Shop


async def definition(client: Client) -> Compiled:
    source = files(__package__).joinpath("workflow.yaml").read_text(encoding="utf-8")
    return await client.compile_text(source, "nightly-orders.yaml")


async def bad_night(client: Client, shop: Shop) -> Run:
    """Retries, a timeout and a routed error, and at the end one order is parked."""
    _announce("A nightly job books three orders, and the shop that it calls is having a bad night.")
    _prompt("run nightly-orders.yaml")
    run = await client.runs.start(await definition(client), vars={"shop": shop.url})
    await follow(client, run["id"])
    return await client.runs.show(run["id"])


async def next_morning(client: Client, run: Run) -> Run:
    """The parked order is corrected and resumed."""
    [record] = (await client.incomplete.list(IncompleteFilter(run=run["id"])))["items"]
    order = record["item"]
    corrected = {**order, "postcode": order["postcode"].replace("O", "0")}
    _announce(
        f"Order {order['order']} has a letter O in its postcode. Correct it, and resume that order alone."
    )
    _prompt(f"incomplete resume {record['id'][:SHORT_ID]} --item '{json_text(corrected)}'")
    after = await client.runs.last_seq(run["id"])
    await client.incomplete.resume([record["id"]], edit={"item": corrected}, reason="a typo", detach=True)
    await follow(client, run["id"], after)
    return await client.runs.show(run["id"])


def _announce(text: str) -> None:
    messages.lines([[], [(text, "bold")]])


def _prompt(command: str) -> None:
    messages.line((f"$ mulligan {command}", "cyan"))
