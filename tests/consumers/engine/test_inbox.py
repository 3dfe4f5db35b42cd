"""Parents repeat their messages until a child answers, and that must fill no inbox."""

from collections import Counter
from itertools import count

from mulligan.consumers.engine import inbox
from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.values import NULL
from mulligan.log.messages import message_for

POSITIONS = count()


def call(child, **fields):
    parent = e.Parent("parent", f"of-{child}", 1, 1, ("parent",), (f"of-{child}",))
    command = c.CallChild(workflow="child", run=child, parent=parent, payload=NULL, **fields)
    return inbox.Arrival(command, next(POSITIONS), message_for(command).data)


def test_repeats_of_calls_that_wait_for_a_crowded_workflow_leave_room_for_orders(monkeypatch):
    monkeypatch.setattr(inbox, "MAX_COMMANDS", 3)
    waiting = inbox.Inbox(Counter())
    for _ in range(10):
        waiting.add(call("a"))
        waiting.add(call("b"))
        assert not waiting.take(200, lambda workflow: True)
    assert not waiting.full
    assert [each.command.run for each in waiting.take(200, lambda workflow: False)] == ["a", "b"]


def test_a_message_is_kept_if_it_says_something_new_or_the_last_has_been_taken():
    waiting = inbox.Inbox(Counter())
    assert [waiting.add(call("a", cancel=cancel)) for cancel in (False, True, True)] == [True, True, False]
    assert len(waiting.take(200, lambda workflow: False)) == 2
    assert waiting.add(call("a", cancel=True))
