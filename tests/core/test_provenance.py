import json
from dataclasses import replace

import pytest

from mulligan.core import commands as c
from mulligan.core import events as e
from tests.core.test_triggers import finish, fire
from tests.support.story import START, Story, definition

GUARDED = {"id": "hook", "type": "webhook", "secret": "HOOK"}
PUBLIC = {"id": "door", "type": "webhook", "public": True}
WORK = {"a": None}
CALL = {"call": {"nodeSlug": "run-workflow", "config": {"name": "child"}}}
VARS = {"env": "live", "size": 1, "shop": {"host": "a", "port": 1}}


def standing(story, name="flow"):
    workflow = story.states[f"workflow:{name}"]
    return workflow.consecutive_errors, workflow.last_succeeded_at


def after_one_error(nodes=WORK):
    story = Story()
    story.deploy(definition(WORK, name="child", triggers=[GUARDED]))
    story.deploy(definition(nodes, triggers=[GUARDED, PUBLIC], vars=VARS))
    for name in ("child", "flow"):
        fire(story, f"first-{name}", workflow=name)
        finish(story, "auth")
    return story


def test_a_stranger_moves_the_count_neither_up_nor_down():
    story = after_one_error()
    for number in range(5):
        fire(story, f"junk-{number}", trigger="door")
        assert finish(story, "auth").start.provenance == "unproven"
    story.order(c.ResumeRun, run="junk-0", seen_pass=1)
    finish(story, "auth")
    assert standing(story) == (1, None)
    fire(story, "good", trigger="door")
    finish(story)
    assert standing(story) == (1, START)


def test_a_strangers_firing_stays_one_after_the_webhook_has_got_a_secret():
    story = after_one_error()
    story.order(c.SetActive, active=False)
    fire(story, "missed", trigger="door")
    story.deploy(definition(WORK, triggers=[GUARDED | {"id": "door"}]))
    story.order(c.SetActive, active=True)
    story.order(c.StartMissed, missed=story.bodies(e.RunMissed)[0].missed, seen_count=1)
    assert finish(story, "auth").id == "missed"
    fire(story, "slow", trigger="door", provenance="unproven")
    finish(story, "auth")
    assert standing(story) == (0, None)


@pytest.mark.parametrize("fields", [{"trigger": "door"}, {"trigger": None, "vars": '{"env":"staging"}'}])
@pytest.mark.parametrize("ending", ["auth", None])
def test_a_run_whose_start_names_no_provenance_is_judged_by_its_trigger_and_variables(fields, ending):
    story = after_one_error()
    fire(story, "run", **fields)
    run = story.states["run"]
    run.start = replace(run.start, provenance="ordinary")
    finish(story, ending)
    assert standing(story)[0] == 1


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"env": "staging"}, (1, None)),
        ({"size": True}, (1, None)),
        ({"env": "live", "size": 1.0, "shop": {"port": 1, "host": "a"}}, (0, START)),
    ],
)
def test_a_run_with_other_variables_leaves_its_workflow_and_its_childs_as_they_were(overrides, expected):
    story = after_one_error(CALL)
    fire(story, "run", trigger=None, vars=json.dumps(overrides))
    finish(story, "auth")
    story.crash()
    story.order(c.ResumeRun, run="run", seen_pass=1)
    finish(story)
    assert story.states["run"].status == "succeeded"
    assert standing(story) == standing(story, "child") == expected


@pytest.mark.parametrize("ending", ["auth", None])
def test_the_child_of_a_strangers_run_leaves_its_own_count_alone(ending):
    story = after_one_error(CALL)
    before = standing(story, "child")[0]
    fire(story, "run", trigger="door")
    assert finish(story, ending).start.provenance == "unproven"
    assert standing(story, "child")[0] == before == 1
