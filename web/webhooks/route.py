"""`/hooks/WORKFLOW/TRIGGER`. It is the busiest route, so it is plain ASGI."""

import asyncio
from collections import Counter
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from ...core.values import INPUT_LIMIT_BYTES
from ...expressions.errors import LongEvaluationError
from ...nodes.jsontext import to_text
from ...runtime.logger import logger
from ...service.service import Service
from ...triggers.deliveries import delivery_id
from ...triggers.signatures import Headers
from ...triggers.webhook import WebhookShape
from ..answers import ProblemError
from ..bodies import Body, Memory
from ..concealment import Concealment
from . import replies
from .firing import call, fire
from .payload import payload_of
from .proof import proven
from .refusals import refusal_for

MAX_REQUESTS = 4096


class WebhookRoute:
    def __init__(self, service: Service, memory: Memory) -> None:
        self.answered: Counter[int] = Counter()
        """How often each status has been given."""
        self.waiting = 0
        """The sync calls that have no answer yet."""
        self.stopping = False
        self._service = service
        self._concealment = Concealment(service.settings)
        self._memory = memory
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        body = Body(headers, INPUT_LIMIT_BYTES, self._memory)
        self._in_flight += 1
        try:
            reply = await self._answer(scope, receive, headers, body)
        except ClientDisconnect:
            return
        except Exception as error:
            await self._refuse(scope, error).response()(scope, receive, send)
            return
        finally:
            self._in_flight -= 1
            body.release()
        self.answered[reply.status] += 1
        await reply.send(send)

    def _refuse(self, scope: Scope, error: Exception) -> ProblemError:
        problem, cause = refusal_for(error)
        self.answered[problem.status] += 1
        self._service.webhooks.count_refusal(*_named(scope), cause)
        if problem.status != 429:  # in an overload, a line for each would add to it
            facts = {"path": scope["path"][:200], "status": problem.status, "cause": cause, "why": str(error)}
            logger().warning("webhook refused", **facts, exc_info=problem.status == 500 and error)
        return problem

    async def _answer(self, scope: Scope, receive: Receive, headers: Headers, body: Body) -> replies.Reply:
        if self._in_flight > MAX_REQUESTS:
            raise ProblemError(429, "overloaded", f"{MAX_REQUESTS:,} webhooks are in flight. Try again.")
        workflow, trigger = _named(scope)
        webhook = await self._service.webhooks.find(workflow, trigger)
        if scope["method"] not in webhook.methods:
            detail = f"This webhook takes {' or '.join(webhook.methods)}."
            raise ProblemError(405, "method-not-allowed", detail, {"Allow": ", ".join(webhook.methods)})
        if guarded := bool(webhook.secrets):
            secrets = self._service.webhooks.secrets_of(webhook)
            name, sent = await proven(webhook, secrets, headers, body, receive)
            scrubber = self._concealment.scrubber(secrets.pop(name), *secrets.values(), name=name)
        else:
            scrubber = self._concealment.scrubber()
            sent = await body.read(receive)
        payload = payload_of(scope, body.expand(sent), webhook.keep)
        if reply := replies.to_challenge(webhook.signer, payload["body"]):
            return reply
        # Before secrets are masked, which could make two ids alike.
        key = await _key(workflow, webhook, headers, payload)
        if webhook.signature and (header := webhook.signature.header.lower()) not in webhook.keep:
            payload["headers"].pop(header, None)  # with it, a reader of the history could send this again
        if scrubber and scrubber.may_find(to_text(payload)):
            payload = scrubber.data(payload)
        if webhook.mode == "async":
            run = await fire(self._service, workflow, trigger, payload, key, proven=guarded)
            return replies.accepted(webhook.signer, run)
        if self.stopping:
            raise ProblemError(503, "stopping", "The server is stopping, and has started no run. Try again.")
        self.waiting += 1
        try:
            answer = await call(self._service, workflow, trigger, payload, key, proven=guarded)
        finally:
            self.waiting -= 1
        return replies.answered(webhook.signer, answer)


def _named(scope: Scope) -> tuple[str, str]:
    workflow, _, trigger = scope["path"].removeprefix("/hooks/").removesuffix("/").partition("/")
    return workflow, trigger


async def _key(workflow: str, webhook: WebhookShape, headers: Headers, payload: Any) -> str | None:
    """What the request shares with its redeliveries, and with no other."""
    if not webhook.delivery_ids:
        return (headers.get(b"idempotency-key") or headers.get(b"x-github-delivery", b"")).decode("latin-1")
    try:
        key = delivery_id(webhook.delivery_ids, payload, quick=True)
    except LongEvaluationError:
        key = await asyncio.to_thread(delivery_id, webhook.delivery_ids, payload)
    if key is None and webhook.delivery_id:
        what = "a request has no deliveryId, so its redelivery would start another run"
        logger().warning(what, workflow=workflow, trigger=webhook.id)
    return key
