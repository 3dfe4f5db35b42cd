"""Reads what a far side answered to a question by the `found` and `output` of another definition."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from ...core.attempts import Fail, Outcome, Task
from ...core.plan import Action
from ...core.values import Value
from ...runtime.runner import Prepared


async def read_anew(
    task: Task, result: Value, prepare: Callable[[Task], Awaitable[Prepared]]
) -> Outcome | None:
    """None if that takes a secret, or data that is masked for one."""
    question = task.question
    assert question is not None
    task = replace(task, result=result, connection=None)
    for template in filter(None, (question.found, question.output)):
        tried = await prepare(replace(task, action=_giving(task.action, template), question=None))
        if tried.unmasked and (tried.computed or isinstance(tried.outcome, Fail)):
            return None
    return (await prepare(replace(task, action=_giving(task.action, '"${{ result }}"')))).outcome


def _giving(action: Action, template: str) -> Action:
    """A node with no side effect stands in for the one that asked."""
    config = f'{{"value":{template}}}'
    return replace(action, slug="set", config=config, version=1, idempotency_key=None, connection=None)
