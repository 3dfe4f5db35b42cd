"""Gives a step its `reconcile`, the question that settles a write in doubt."""

from dataclasses import replace
from typing import Any

from ..core.plan import Reconcile
from ..expressions.errors import ExpressionError
from ..expressions.syntax import pieces
from ..expressions.template import compile_string
from .problems import Section
from .shapes import ReconcileShape
from .written import Question, Written, as_json

_EXAMPLE = "as in ${{ result.body | length > 0 }}"


def with_question(step: Written, asking: Written, shape: ReconcileShape) -> Written:
    if step.declared and not step.is_plain:
        message = f"{step.action.slug} cannot have a `reconcile`: only one plain step can"
        step.at("reconcile").error(message)
    elif step.declared and step.action.repeatable:
        step.at("reconcile").warning(
            "it is safe to repeat, so it is simply tried again and `reconcile` never asks",
            "remove `reconcile`, or say `repeatable: false` if a second attempt would do harm",
        )
    if asking.declared and asking.is_plain and not asking.action.repeatable:
        asking.error(
            "it must be safe to repeat, and this step runs once",
            "ask with a step that only reads; if this one does, say `repeatable: true`",
        )
    _check_found(shape.found, asking.at("found"))
    output = as_json(shape.output) if "output" in shape.model_fields_set else None
    reconcile = Reconcile(asking.action, as_json(shape.found), output, float(shape.after_seconds))
    question = Question(asking, shape.found, shape.output)
    return replace(step, action=replace(step.action, reconcile=reconcile), question=question)


def _check_found(found: Any, section: Section) -> None:
    """`true` is of use: the question may be one that succeeds only if the write has happened."""
    if found is True:
        return
    try:
        is_one = isinstance(found, str) and [is_expression for _, is_expression in pieces(found)] == [True]
        reads_result = is_one and "result" in compile_string(found).names
    except ExpressionError:  # reported with the other expressions
        return
    if not is_one and found is not False:
        hint = f"write the whole condition inside one expression, with no text around it, {_EXAMPLE}"
        section.error("`found` must come to true or false, and this never does", hint)
    elif not reads_result:
        message = "`found` does not read `result`, so the far side's answer decides nothing"
        section.warning(message, f"look for the write in it, {_EXAMPLE}")
