"""The keys that are evaluated beside a config: for the far side, and for a run's turn. Both are recorded."""

import re
from typing import Any

from ..expressions.errors import EvaluationError
from ..expressions.template import Template, compile_string
from ..nodes.interface import NodeError
from ..nodes.interface.keys import key_fault, key_text
from .attempt import Attempt
from .secrets.scrubber import Scrubber

_DIGEST = re.compile("[0-9a-f]{32}")


def idempotency_key(attempt: Attempt, source: str) -> str:
    template = compile_string(source)
    if template.secrets:
        message = "idempotencyKey cannot use a secret, because the key is recorded"
        raise NodeError("config", "BAD_IDEMPOTENCY_KEY", message)
    return str(_key(attempt, template, "idempotencyKey", "BAD_IDEMPOTENCY_KEY"))


def order_key(attempt: Attempt, source: str) -> str:
    try:
        return key_text(_key(attempt, compile_string(source), "the key of `settings.sequential`", "BAD_KEY"))
    except EvaluationError as error:
        raise NodeError("data", error.code, f"settings.sequential: {error}") from None


def _key(attempt: Attempt, template: Template, subject: str, code: str) -> Any:
    key, shown = attempt.scope.evaluate(template)
    fault = key_fault(key)
    if fault is None and shown != key and not _is_digest(str(key), attempt):
        fault = "is recorded, and would give away a secret that the data holds; pass it through `sha256`"
    if fault is not None:
        raise NodeError("data", code, f"{subject} {fault}")
    return key


def _is_digest(key: str, attempt: Attempt) -> bool:
    return bool(_DIGEST.search(key)) and Scrubber(named=attempt.keyring.used).prose(key) == key
