from mulligan.core import events as e
from mulligan.core.values import NULL
from mulligan.service.endings import Endings
from tests.support.bench import finished, started


def event(seq, body):
    return e.Event("run", seq, 0, "orders", "revision", 1, body)


async def test_an_end_is_the_answer_only_for_one_who_has_heard_that_no_response_came_before():
    endings, response = Endings(None, lambda run: True), e.Responded(1, "answer", (), "main", NULL)
    with endings.awaited("run", 60) as first:
        endings.committed([event(1, started()), event(2, response)])
        with endings.awaited("run", 60) as redelivery:
            endings.committed([event(3, finished())])
            assert (first.ending.result(), redelivery.ending.done()) == (response, False)
    with endings.awaited("run", 60) as whole:
        endings.committed([event(1, started()), event(2, finished())])
        assert whole.ending.result().status == "succeeded"
