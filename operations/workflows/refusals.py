"""The requests that a workflow's webhooks have refused, and what each cause means."""

from collections import defaultdict

from typing_extensions import TypedDict

from ...log.clock import wall_clock
from ...projections.webhooks import Cause
from ...service.store import Store
from ..answers.rows import Time, view

MEANINGS: dict[Cause, str] = {
    "no-proof": "The signature or token that the webhook takes was not sent. Check its sender or signature.",
    "unreadable-signature": "The signature has another form. Check its prefix, algorithm and encoding.",
    "wrong-secret": "The sender has another secret than the server, or a proxy has changed the body.",
    "wrong-time": "The secret is right, but the signed time is over five minutes off. Check the clocks.",
    "secret-not-set": "The server that took the request does not have the webhook's secret.",
    "unusable-secret": "The server's secret is not base64, with or without whsec_ in front.",
    "no-such-webhook": "The address names none of this workflow's webhooks.",
    "wrong-method": "The method is not among the webhook's methods.",
    "malformed": "The body or the query could not be read. The sender was told why.",
    "too-large": "The request was over a limit of size.",
    "too-slow": "The body did not arrive in time.",
    "overloaded": "The server had too many requests in flight.",
    "unavailable": "The server was stopping, or could not reach a store. Its log says which.",
}


class Refusal(TypedDict):
    """The requests that a webhook has refused for one cause. With no `trigger`, they named none.

    All web processes add to the count. It is forgotten after a week with no such request.
    """

    trigger: str | None
    cause: Cause
    meaning: str
    requests: int
    firstAt: Time
    lastAt: Time


async def refusals_of(store: Store, workflow: str | None = None) -> defaultdict[str, list[Refusal]]:
    """By workflow, the latest first."""
    found: defaultdict[str, list[Refusal]] = defaultdict(list)
    for row in await store.projections.webhooks.refusals(wall_clock(), workflow):
        refusal = view(Refusal, row, trigger=row.trigger or None, meaning=MEANINGS[row.cause])
        found[row.workflow].append(refusal)
    return found
