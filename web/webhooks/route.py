"""`POST /hooks/WORKFLOW/TRIGGER`. It is the busiest route, so it is plain ASGI."""

import hmac
from collections import Counter
from collections.abc import Mapping

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from ...core.errors import MulliganError, RefusedError
from ...core.values import INPUT_LIMIT_BYTES
from ...nodes.interface import NodeError
from ...nodes.jsontext import to_text
from ...runtime.logger import logger
from ...service.service import Service
from ..answers import ProblemError, json_bytes, problem_for
from ..auth import CHALLENGE, bearer_of, same_secret
from ..bodies import Body, Memory
from ..concealment import Concealment
from .firing import call, fire
from .payload import payload_of

MAX_REQUESTS = 4096

# A run that failed may have done part of its work, which a 4xx would deny.
_STATUSES = {"succeeded": 200, "warning": 200, "missed": 202, "running": 504, "failed": 500, "cancelled": 500}


class WebhookRoute:
    def __init__(self, service: Service, memory: Memory) -> None:
        self.answered: Counter[int] = Counter()
        """How often each status has been given."""
        self.waiting = 0
        """The sync calls whose runs have not ended."""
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
            status, content = await self._answer(scope, receive, headers, body)
        except ClientDisconnect:
            return
        except Exception as error:
            problem = _for_outsiders(error)
            self.answered[problem.status] += 1
            if problem.status != 429:  # in an overload, a line for each would add to it
                facts = {"path": scope["path"][:200], "status": problem.status, "why": str(error)}
                logger().warning("webhook refused", **facts, exc_info=problem.status == 500)
            await problem.response()(scope, receive, send)
            return
        finally:
            self._in_flight -= 1
            body.release()
        self.answered[status] += 1
        head = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(content))]
        await send({"type": "http.response.start", "status": status, "headers": head})
        await send({"type": "http.response.body", "body": content})

    async def _answer(
        self, scope: Scope, receive: Receive, headers: Mapping[bytes, bytes], body: Body
    ) -> tuple[int, bytes]:
        if scope["method"] != "POST":
            raise ProblemError(405, "method-not-allowed", "A webhook takes POST.", {"Allow": "POST"})
        if self._in_flight > MAX_REQUESTS:
            raise ProblemError(429, "overloaded", f"{MAX_REQUESTS:,} webhooks are in flight. Try again.")
        workflow, _, trigger = scope["path"].removeprefix("/hooks/").removesuffix("/").partition("/")
        webhook = await self._service.webhooks.find(workflow, trigger)
        if webhook.secret is None:
            scrubber = self._concealment.scrubber()
            sent = await body.read(receive)
        else:
            if (secret := self._service.webhooks.secret_of(webhook)) is None:
                # Not 401: the fault is ours, and a sender tries again after a 503.
                raise MulliganError(f"The secret {webhook.secret} is not set where webhooks are served.")
            scrubber = self._concealment.scrubber(secret, name=webhook.secret)
            sent = await _authentic(secret.encode(errors="surrogateescape"), headers, body, receive)
        payload = payload_of(scope, body.expand(sent), webhook.keep)
        if scrubber and scrubber.may_find(to_text(payload)):
            payload = scrubber.data(payload)
        key = (headers.get(b"idempotency-key") or headers.get(b"x-github-delivery", b"")).decode("latin-1")
        proven = webhook.secret is not None
        if webhook.mode == "async":
            run = await fire(self._service, workflow, trigger, payload, key, proven=proven)
            return 202, b'{"id":"%b"}' % run.encode()
        if self.stopping:
            raise ProblemError(503, "stopping", "The server is stopping, and has started no run. Try again.")
        self.waiting += 1
        try:
            answer = await call(self._service, workflow, trigger, payload, key, proven=proven)
        finally:
            self.waiting -= 1
        return _STATUSES[answer["status"]], json_bytes(answer)


async def _authentic(secret: bytes, headers: Mapping[bytes, bytes], body: Body, receive: Receive) -> bytes:
    """The body of a request that proves the secret. It is read first only if it has been signed."""
    bearer = bearer_of(headers.get(b"authorization", b""))
    if bearer is not None and same_secret(bearer, secret):
        return await body.read(receive)
    if signature := headers.get(b"x-hub-signature-256"):
        sent = await body.read(receive)
        expected = b"sha256=" + hmac.digest(secret, sent, "sha256").hex().encode()
        if hmac.compare_digest(signature.lower(), expected):
            return sent
    detail = "Send the webhook's secret as a bearer token, or sign the body in X-Hub-Signature-256."
    raise ProblemError(401, "unauthorized", detail, CHALLENGE)


def _for_outsiders(error: Exception) -> ProblemError:
    """A sender learns what is wrong with its request, and nothing of what stands behind the server."""
    if isinstance(error, NodeError) or (isinstance(error, RefusedError) and error.code == "bad-input"):
        return ProblemError(400, "malformed", str(error))
    if isinstance(error, RefusedError) and error.code in ("not-found", "too-large"):
        return problem_for(error)
    if isinstance(error, MulliganError | OSError):
        return ProblemError(503, "unavailable", "The request cannot be taken now. Try again.")
    return problem_for(error)
