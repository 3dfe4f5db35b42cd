"""A run may end between the loading for an order and the decision on it."""

from unittest.mock import AsyncMock, patch

from mulligan.consumers.engine.loader import Loader
from tests.support.operating import each, echo, finished, node, refused


async def test_a_resume_from_inside_a_loop_that_met_the_run_still_running_is_refused_as_such(client, define):
    stop = node("stop", "stop-and-error", {"message": "No stock"})
    run = await finished(client, define(each(), echo(), stop), [1])
    # The loader leaves the bundles of a running run as they are.
    with patch.object(Loader, "_keep_bundles", AsyncMock()), refused("running", "was still running"):
        await client.runs.resume(run["id"], from_node="echo")
    assert (await client.runs.resume(run["id"], from_node="echo"))["passes"] == 2
