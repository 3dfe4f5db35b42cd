"""The commands for what steps call: outages, connections, and an operator's hold."""

from typing import Annotated

from typer import Argument

from ...client import every
from ...operations.connections import Connection, HoldResult
from ...operations.nouns import Operations
from ...operations.outages import Outage
from ...operations.wording.phrases import lasted
from ..filters import OnlyOutages
from ..options import Limit, Reason
from ..tables import Listing, Row, status
from ..terminal import messages, suggest
from ..views.fields import by, moment, short

Name = Annotated[
    str, Argument(metavar="NAME", help="A connection, or an origin such as https://shop.example.")
]


async def outages(client: Operations, only: OnlyOutages, limit: Limit = None) -> None:
    """List outages: the open ones and then the others, each newest first.

    HELD is how many steps one holds now. A status is open or ended.
    """
    await _OUTAGES.stream(every(client.outages.list, only, limit=limit))


async def connections(client: Operations) -> None:
    """List the connections, and the origins that an operator holds or that are slowed.

    A state is held (by an operator), down, slowed or ok. PACE is how many steps a second may start now.
    """
    CONNECTIONS.print(await client.connections.list())


async def hold(client: Operations, name: Name, reason: Reason = None) -> None:
    """Hold every step for a connection or an origin until it is released, as for planned maintenance.

    Once this has returned, no further step for it starts. Attempts in flight finish.
    """
    found = await client.connections.hold(name, reason=reason)
    _print_result(found, "was held already")
    suggest("Let its steps go on", f"release {found['name']}")


async def release(client: Operations, name: Name, reason: Reason = None) -> None:
    """Lift an operator's hold. The steps that an outage holds there go on too, without a probe."""
    found = await client.connections.release(name, reason=reason)
    other = found["hold"]
    _print_result(found, "had no hold of its own" if other else "was not held")
    if other:
        suggest(f"The hold on {other['name']} still stops it. Lift that", f"release {other['name']}")


def _print_result(found: HoldResult, unchanged: str) -> None:
    CONNECTIONS.print([found])
    if not found["changed"]:
        messages.line(f"{found['name']} {unchanged}. Nothing has changed.")
    if found["warning"]:
        messages.line((found["warning"], "yellow"))


def _outage_row(outage: Outage) -> Row:
    nodes = dict.fromkeys(f"{each['workflow']}/{each['node']}" for each in outage["nodes"])
    return (
        short(outage["id"]),
        outage["farSide"],
        status(outage["status"]),
        moment(outage["beganAt"]),
        moment(outage["endedAt"]),
        lasted(outage["beganAt"], outage["endedAt"]) if outage["endedAt"] else _so_far(outage),
        (f"{outage['held']:,}", "yellow" if outage["held"] else "dim"),
        f"{outage['heldInAll']:,}",
        ", ".join(nodes),
    )


def _so_far(outage: Outage) -> str:
    return "still down" if any(each["held"] for each in outage["nodes"]) else "recovering"


def _connection_row(connection: Connection) -> Row:
    limit, most = connection["rateLimit"], connection["concurrency"]
    return (
        connection["name"],
        short(connection["revision"]),
        connection["url"],
        status(connection["state"]),
        _per_second(connection["pace"]),
        ", ".join(filter(None, (_per_second(limit), f"{most:,} at once" if most else ""))),
        (f"{connection['held']:,}", "yellow" if connection["held"] else "dim"),
        _why(connection),
    )


def _per_second(pace: float | None) -> str:
    return "" if pace is None else f"{pace if pace < 1 else round(pace, 1):g}/s"


def _why(connection: Connection) -> str:
    if hold := connection["hold"]:
        place = "" if hold["name"] == connection["name"] else f"{hold['name']} "
        return f"{place}held since {moment(hold['since'])}{by(hold['actor'], hold['reason'])}"
    if connection["state"] == "down":
        return f"outage {short(connection['outage'])}"
    return f"paused until {moment(connection['pausedUntil'])}" if connection["pausedUntil"] else ""


_OUTAGE_HEADERS = ("outage", "far side", "status", "began", "ended", "lasted", "held", "in all", "nodes")
_OUTAGES = Listing(_OUTAGE_HEADERS, _outage_row, "No outages.")
_CONNECTION_HEADERS = ("name", "revision", "url", "state", "pace", "limits", "held", "why")
CONNECTIONS = Listing(_CONNECTION_HEADERS, _connection_row, "No connection is deployed.")
