"""`mulligan demo`."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from ...client import Client, Settings
from ..exits import Exit, exit_for_run
from ..invocation import perform
from ..options import AsJson
from ..terminal import messages, suggest
from ..views import print_run
from .shop import Shop
from .story import bad_night, next_morning


def demo(
    serve: Annotated[bool, Option("--serve", help="Open the console on a small company's last day.")] = False,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port of --serve.")] = 8400,
    as_json: AsJson = False,
) -> None:
    """Run a bundled workflow against its own flaky service on loopback.

    It shows retries, Retry-After, a timeout, a routed error, a parked bundle and its resume. It uses a
    temporary store, whatever the settings say, and leaves nothing behind.
    """
    # A company's proxy cannot reach this machine's loopback.
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = "127.0.0.1"
    if serve:
        from .company.command import serve_demo  # the web layer is slow to import

        serve_demo(port, as_json)
        return

    with TemporaryDirectory(prefix="mulligan-demo-") as home, Shop() as shop:

        async def work(client: Client) -> Exit:
            run = await next_morning(client, await bad_night(client, shop))
            messages.lines([[], [(f"The shop has booked {', '.join(shop.booked)}.", "bold")], []])
            print_run(run, as_json)
            suggest("Now try a workflow of your own", "run FILE")
            return exit_for_run(run["status"])

        perform(work, Settings(home=Path(home)))
