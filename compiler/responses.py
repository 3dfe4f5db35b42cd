"""Points out a `respond` whose answer no webhook would wait for."""

from collections.abc import Iterable

from ..core.plan import Plan
from ..triggers import triggers_of
from ..triggers.webhook import WebhookShape
from .actions import Draft


def check_responses(plan: Plan, drafts: Iterable[Draft]) -> None:
    responding = [draft.own for draft in drafts if draft.own.action.slug == "respond"]
    if not responding or responding[0].report.errors:
        return
    if {webhook.mode for webhook in triggers_of(plan, WebhookShape)} == {"async"}:
        responding[0].warning("nobody waits for its answer", "give the webhook `mode: sync`")
