"""Reviewing and deploying a draft, and resuming afterwards."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.web.console.conftest import embedded_only

MARKUP = "<img src=x onerror='alert(1)'>"


def echo(name, value=1, more=""):
    return f"name: {name}\nnodes:\n  - {{id: echo, nodeSlug: set, config: {{value: {value}}}}}\n{more}"


def prices(name, mended=False, on_error="break", node="read"):
    mending = "| replace(',', '.') " * mended
    return f"""name: {name}
nodes:
  - id: {node}
    nodeSlug: set
    config: {{value: "${{{{ input {mending}| float }}}}"}}
    {f"onError: {on_error}" if on_error else ""}
"""


def test_a_draft_is_reviewed_and_deployed_once_however_often_it_is_sent(operator, viewer):
    start = operator.deploy(echo(operator.name))
    draft = echo(operator.name, f'"{MARKUP}"', 'triggers: [{id: yearly, type: schedule, cron: "0 0 1 7 *"}]')
    operator.run()
    for verb in ("deactivate", "activate"):
        operator.api(f"workflows/{operator.name}/{verb}", {})

    review = operator.call("review", draft, start, reason=MARKUP)
    assert review.status == 200
    assert f'1 → "{MARKUP}"' in review.text
    assert "The trigger yearly begins. It first fires" in review.text
    assert review.forms == [("/editor/deploy", {"reason": MARKUP})]
    looked_at = viewer.call("review", draft, start)
    assert (looked_at.status, looked_at.forms, "changes" in looked_at.ids) == (200, [], True)
    assert "you cannot deploy" in looked_at.text
    assert [viewer.call(verb, draft, start).status for verb in ("deploy", "try")] == [403, 403]
    assert operator.call("deploy", draft, start, csrf=viewer.csrf).status == 403
    assert len(operator.history()) == 1

    def send(_):
        return operator.call("deploy", draft, start, reason=MARKUP)

    with ThreadPoolExecutor() as pool:
        answers = [*pool.map(send, range(3)), send(None)]
    latest, _ = operator.history()
    assert (latest["actor"], latest["reason"]) == ("night-shift", MARKUP)
    deployed = {"workflow": operator.name, "revision": latest["revision"], "seq": latest["seq"]}
    assert [(each.status, each.data) for each in answers] == [(200, {"deployed": deployed})] * 4
    again = operator.call("review", draft, {"name": operator.name, **deployed})
    assert again.text.startswith("Nothing to deploy")
    assert not again.forms


def test_a_draft_does_not_go_over_a_colleagues_deployment_until_it_has_taken_that_in(operator, colleague):
    start = operator.deploy(echo(operator.name))
    theirs, yours = echo(operator.name, f'"{MARKUP}"'), echo(operator.name, 1, "description: mine\n")
    assert colleague.call("deploy", theirs, start, reason="in a hurry").status == 200
    for verb in ("review", "deploy"):
        refusal = operator.call(verb, yours, start, reason="typed")
        assert (refusal.status, "deployed" in refusal.data) == (400, False)
        assert "by day-shift: in a hurry" in refusal.text
        their_part, your_part = refusal.text.split("Your changes")
        assert (MARKUP in their_part, "mine" in their_part) == (True, False)
        assert (MARKUP in your_part, "mine" in your_part) == (False, True)
        assert refusal.forms[0][1] == {"reason": "typed"}
    assert len(operator.history()) == 2
    rebase = refusal.data["rebase"]
    assert rebase["source"] == theirs

    colleague.api(f"workflows/{operator.name}/undeploy", {"reason": "enough"})
    refusal = operator.call("deploy", yours, {"name": operator.name, **rebase})
    assert (refusal.status, "It was undeployed" in refusal.text) == (400, True)
    assert operator.call("deploy", yours, {"name": operator.name, **refusal.data["rebase"]}).status == 200
    assert operator.api(f"workflows/{operator.name}")["source"] == yours


def test_of_two_operators_at_the_same_moment_one_is_refused(operator, colleague):
    start = operator.deploy(echo(operator.name))
    with ThreadPoolExecutor() as pool:
        sent = [
            pool.submit(who.call, "deploy", echo(who.name, value), start)
            for who, value in ((operator, 2), (colleague, 3))
        ]
    assert sorted((each.result().status, *each.result().data) for each in sent) == [
        (200, "deployed"),
        (400, "rebase"),
    ]
    assert len(operator.history()) == 2


@embedded_only
@pytest.mark.parametrize("other", ["deployed", "undeployed", "only run"])
def test_a_new_or_renamed_draft_never_takes_another_workflows_name(operator, other):
    name = operator.name
    operator.run(definition=echo(name)) if other == "only run" else operator.deploy(echo(name))
    if other == "undeployed":
        operator.api(f"workflows/{name}/undeploy", {})
    renamed = operator.deploy(echo(f"{name}-old")) | {"seq": 99}
    for start in (None, renamed):
        for verb in ("review", "deploy"):
            refusal = operator.call(verb, echo(name, 2), start)
            assert (refusal.status, refusal.data, "changes" in refusal.ids) == (400, {}, True)
            assert f"There is a workflow {name} already" in refusal.text


@embedded_only
def test_a_new_draft_is_deployed_and_a_renamed_one_leaves_the_old_workflow_deployed(operator):
    name = operator.name
    assert "not deployed yet" in operator.call("review", echo(name)).text
    deployed = operator.call("deploy", echo(name)).data["deployed"]
    assert operator.call("deploy", echo(name)).data["deployed"] == deployed
    for verb in ("review", "deploy"):
        answer = operator.call(verb, echo(f"{name}-2"), {"name": name, **deployed})
        assert (answer.status, f"{name} stays deployed" in answer.text) == (200, True)
    assert {name, f"{name}-2"} <= {each["name"] for each in operator.api("workflows")["items"]}


@embedded_only
def test_a_draft_that_differs_only_in_comments_can_be_deployed(operator):
    start = operator.deploy(echo(operator.name))
    review = operator.call("review", "# why\n" + echo(operator.name), start)
    assert "Only comments or layout differ" in review.text
    deployed = operator.call("deploy", "# why\n" + echo(operator.name), start).data["deployed"]
    assert (deployed["revision"], deployed["seq"] > start["seq"]) == (start["revision"], True)
    assert operator.call("review", echo(operator.name, 2), start).data["rebase"]["source"].startswith("# why")
    back = operator.get(f"/workflows/{operator.name}/revisions/{start['seq']}/go-back")
    assert operator.post(*back.forms[-1]).status == 200
    assert operator.api(f"workflows/{operator.name}")["source"] == echo(operator.name)


@embedded_only
@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("  - {id: b, nodeSlug: sett}", "Line 4:"),
        ("triggers: [{id: hook, type: webhook, secret: NOT_SET}]", "needs the secret NOT_SET"),
        ("  - {id: b, nodeSlug: http-request, connection: nowhere, config: {url: /a}}", "nowhere"),
        ("#" * 1_100_000, "MB"),
        ("vars: {to: [\n<<<<<<< your draft\n  a\n=======\n  b\n>>>>>>> deployed\n]}", "Line 5: choose"),
    ],
    ids=["invalid", "secret", "connection", "size", "marks"],
)
def test_a_refusal_names_its_cause_and_keeps_the_reason(operator, more, cause):
    start = operator.deploy(echo(operator.name))
    for verb in ("review", "deploy"):
        refusal = operator.call(verb, echo(operator.name, 2, more), start, reason="typed")
        assert (refusal.status, cause in refusal.text) == (400, True), refusal.text
        assert refusal.forms == [("/editor/deploy", {"reason": "typed"})]
    assert len(operator.history()) == 1


@embedded_only
def test_a_file_of_connections_is_no_draft(operator):
    refusal = operator.call("deploy", f"connections: {{{operator.name}: {{url: 'http://127.0.0.1:9'}}}}")
    assert (refusal.status, "defines connections" in refusal.text) == (400, True)
    assert operator.name not in str(operator.api("connections"))


@pytest.mark.parametrize("from_file", [False, True])
def test_what_had_failed_is_resumed_on_the_new_revision_by_one_press(operator, from_file):
    name, runs = operator.name, []
    for on_error in (None, "break"):
        text = prices(name, on_error=on_error)
        start = None if from_file else operator.deploy(text)
        runs.append(operator.run("4,20", text if from_file else None))
    start = start or {"name": name, "revision": operator.ended(runs[1])["revision"], "seq": 0}
    if not from_file:
        operator.api(f"workflows/{name}/deactivate", {})
    [record] = operator.api(f"incomplete?run={runs[1]}")["items"]

    answer = operator.call("deploy", prices(name, mended=True), start, record=record["id"], reason="commas")
    actions = [f"/workflows/{name}/activate"] * (not from_file) + [
        "/incomplete/resume",
        f"/runs/{runs[0]}/resume",
    ]
    assert [action for action, _ in answer.forms] == actions
    for form in answer.forms:
        assert operator.post(*form).status == 200
    for run in runs:
        eventually(lambda run=run: operator.ended(run)["status"] == "succeeded")
        assert operator.ended(run)["revision"] == answer.data["deployed"]["revision"]
    assert operator.api(f"workflows/{name}")["active"]
    assert operator.post(*answer.forms[-1]).status == 400
    assert operator.ended(runs[0])["passes"] == 2


@embedded_only
def test_an_offer_is_made_again_by_a_review_and_ends_with_its_revision(operator, colleague, viewer):
    name, runs = operator.name, []
    for on_error in (None, "break"):
        start = operator.deploy(prices(name, on_error=on_error))
        runs.append(operator.run("4,20"))
    answer = operator.call("deploy", prices(name, mended=True), start)
    colleague.deploy(other := prices(name).replace("| float", "| length"))
    assert len(answer.forms) == 2
    for form in answer.forms:
        refusal = operator.post(*form)
        assert (refusal.status, "Another revision" in refusal.text) == (400, True)
    assert [operator.ended(run)["passes"] for run in runs] == [1, 1]

    again, looked_at = (who.call("review", other, start) for who in (operator, viewer))
    assert [action for action, _ in again.forms] == [action for action, _ in answer.forms]
    assert (looked_at.data, looked_at.forms, "occasion" in looked_at.ids) == (again.data, [], False)


@embedded_only
def test_what_the_new_revision_does_not_fit_is_told_and_not_offered(operator):
    for on_error in (None, "break"):
        start = operator.deploy(prices(operator.name, on_error=on_error))
        operator.run("4,20")
    answer = operator.call("deploy", prices(operator.name, node="parse"), start, run="nothing", cause="<no>")
    assert (answer.status, answer.forms) == (200, [])
    assert answer.text.count("the run has reached node 'read', which is gone") == 2


@embedded_only
def test_one_press_does_not_repeat_a_write_whose_effect_is_unknown(operator, shop):
    url = shop.route("/book", Reply(drop=True))

    def booking(on_error):
        node = f"{{id: book, nodeSlug: http-request, config: {{method: POST, url: '{url}'}}{on_error}}}"
        return f"name: {operator.name}\nnodes: [{node}]\n"

    for on_error in ("", ", onError: break"):
        start = operator.deploy(booking(on_error))
        operator.run()
    answer = operator.call("deploy", booking(", timeoutSeconds: 9"), start)
    assert "1 would be left alone" in answer.text
    [form] = answer.forms
    assert "This would repeat a step that runs once" in operator.post(*form).text
    assert len(shop.requests("/book")) == 2
