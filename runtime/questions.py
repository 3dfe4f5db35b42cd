"""Reads what a step's `reconcile` has found: yes with an output, no, or neither."""

from dataclasses import replace

from ..core.attempts import Answer, Emit, Fail, Outcome
from ..expressions.errors import EvaluationError
from ..expressions.template import compile_template
from ..nodes.interface import NodeError
from ..nodes.jsontext import decode
from .attempt import Attempt, Facilities
from .configs import resolver

_KINDS: dict[type, str] = {type(None): "null", str: "text", list: "a list", dict: "an object"}


def answer_of(asked: Attempt, outcome: Outcome, facilities: Facilities) -> Answer | Fail:
    attempt = asked
    try:
        if not isinstance(outcome, Emit):
            raise NodeError("config", "BAD_QUESTION", "the node of `reconcile` must simply give an output")
        attempt = Attempt(replace(asked.task, result=outcome.output), facilities, asked.reader.quick)
        attempt.reader.payloads = asked.writes  # which a cancel abandons
        attempt.keyring.scrubber, attempt.from_history = asked.keyring.scrubber, True
        return _read(attempt)
    except (NodeError, EvaluationError) as error:
        return replace(attempt.failure(error, "none"), final=True)


def _read(attempt: Attempt) -> Answer:
    question, result = attempt.task.question, attempt.task.result
    assert question is not None
    assert result is not None

    def evaluated(key: str, text: str) -> tuple[object, object]:
        return resolver(compile_template(text), decode(text), path=(key,))(attempt.scope)

    found, _ = evaluated("found", question.found)
    # A wrong no would repeat the write, so null, 0 and an empty list are no answer.
    if not isinstance(found, bool):
        kind = _KINDS.get(type(found), "a number")
        raise NodeError("data", "BAD_CONDITION", f"`found` is {kind}, and neither true nor false")
    if not found or question.output is None:
        return Answer(result, result if found else None)
    return Answer(result, attempt.packed(evaluated("output", question.output)[1]))
