"""Plans and failures of version 1 get the facts that the compiler and the nodes state today."""

import pytest

from mulligan.core import events as e
from mulligan.schemas.codec import decode_event
from mulligan.schemas.upcasting import UPCASTERS
from tests.histories.record import FOLDER, recorded

FIRST = [
    decode_event(each.data).body for history in recorded(FOLDER / "0.1.0") for each in history["records"]
]


def test_a_stored_plan_says_which_nodes_call_a_child():
    plans = [body.plan for body in FIRST if isinstance(body, e.RevisionRecorded)]
    calls = {node.action.slug for plan in plans for node in plan.nodes.values() if node.is_call}
    assert calls == {"run-workflow"}


@pytest.mark.parametrize(("output", "evaluated"), [('"${{ error.code }}"', True), ('"$5"', False)])
def test_a_stored_substitute_says_whether_it_is_evaluated(output, evaluated):
    assert UPCASTERS["OnError"](directive="resume", output=output).evaluated == evaluated


def test_a_stored_failure_says_whether_the_far_side_was_unavailable():
    errors = [body.error for body in FIRST if isinstance(body, e.AttemptFailed | e.AttemptTimedOut)]
    verdicts = {(error.status or error.kind, error.unavailable) for error in errors}
    assert {(503, True), ("timeout", True), (401, False), ("data", False)} <= verdicts
