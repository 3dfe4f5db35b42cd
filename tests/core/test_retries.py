from mulligan.core import commands as c
from mulligan.core.attempts import Fail
from mulligan.core.failure import Failure
from tests.support.story import Story, definition


def test_a_retry_is_judged_by_the_revision_that_it_will_run_though_that_was_deployed_a_moment_ago():
    story = Story()
    seen = story.deploy(definition({"pay": None}))
    story.order(c.Fire, run="run")
    story.end("run", 1, Fail(Failure("data", "BOOM", "it broke", "none")))
    story.deploy(definition({"pay": {"nodeSlug": "test:once"}}))
    first, second = (story.order(c.RetryRun, run="run", retry=name, deployed=seen.revision) for name in "ab")
    assert (first, second and second.code) == (None, "needs-force")
    assert [run for run, _ in story.executing] == ["a"]
