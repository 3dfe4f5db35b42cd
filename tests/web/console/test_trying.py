"""Trying a draft on past runs."""

from tests.compiler.definitions import definition, step
from tests.support.http_server import Reply
from tests.web.console.conftest import embedded_only
from tests.web.console.test_deploying import MARKUP, prices


def fetching(name, url, settings="retry: {maxAttempts: 1}", more=""):
    return f"""name: {name}
nodes:
  - {{id: fetch, nodeSlug: http-request, config: {{url: "{url}"}}, {settings}}}
{more}"""


def test_a_corrected_expression_mends_one_run_and_a_careless_one_breaks_another(operator):
    start = operator.deploy(prices(operator.name))
    good, parked, hopeless = map(operator.run, (3.5, "4,20", MARKUP))
    same = operator.call("try", prices(operator.name), start)
    assert "All 3 runs would have ended the same." in same.text

    draft = prices(operator.name).replace("input |", "(input + '') | replace(',', '.') |")
    tried = operator.call("try", draft, start, run=parked[:8])
    assert "Of 3 runs, 1 would have ended worse, 1 better and 1 the same." in tried.text
    assert [tried.kind_of(run) for run in (good, parked, hopeless)] == ["worse", "better", "same"]
    assert tried.ids.index("worse") < tried.ids.index("better")
    assert [operator.ended(run)["passes"] for run in (good, parked, hopeless)] == [1, 1, 1]
    assert len(operator.history()) == 1


def test_a_corrected_url_is_shown_beside_the_old_one_and_is_not_sent(operator, shop):
    start = operator.deploy(fetching(operator.name, f"{shop.url}/ordrs"))
    run, draft = operator.run(), fetching(operator.name, f"{shop.url}/orders")
    tried = operator.call("try", draft, start)
    assert tried.kind_of(run) == "unknown"
    assert "fetch would send another request" in tried.text
    assert f'"{shop.url}/ordrs" → "{shop.url}/orders"' in tried.text

    assumed = operator.call("try", draft, start, assume=1)
    assert (assumed.kind_of(run), assumed.forms[0][1]["assume"]) == ("same", "1")
    assert "Answers were assumed in 1 run" in assumed.text
    assert "the far side may well take the new one" in assumed.text
    assert [each.path for each in shop.requests()] == ["/ordrs"]


@embedded_only
def test_more_attempts_cannot_be_known_and_a_new_error_route_can(operator, shop):
    url = shop.route("/orders", Reply(500))
    start = operator.deploy(fetching(operator.name, url))
    run = operator.run()
    tried = operator.call("try", fetching(operator.name, url, "retry: {maxAttempts: 3}"), start)
    assert "No answer is recorded for attempt 2 of fetch" in tried.text
    assert f'"url": "{url}"' in tried.text
    route = "  - {id: note, nodeSlug: set, config: {value: 0}}\nedges: [{from: fetch, port: error, to: note}]"
    assert (
        operator.call(
            "try", fetching(operator.name, url, "retry: {maxAttempts: 1}, onError: route", route), start
        ).kind_of(run)
        == "better"
    )


@embedded_only
def test_a_run_that_would_now_be_rolled_back_is_worse_although_its_undo_has_no_answer(operator, shop):
    url = shop.route("/pay", Reply())
    undo = f"undo: {{nodeSlug: http-request, config: {{method: PUT, url: '{url}/back'}}}}"

    def saga(value):
        more = (
            f"  - {{id: sum, nodeSlug: set, config: {{value: '{value}'}}}}\nedges: [{{from: fetch, to: sum}}]"
        )
        return fetching(operator.name, url, undo, more)

    start = operator.deploy(saga(1))
    run = operator.run()
    assert operator.call("try", saga("${{ input.missing }}"), start).kind_of(run) == "worse"
    assert operator.call("try", saga(2), start).kind_of(run) == "changed"


@embedded_only
def test_a_corrected_expression_before_a_request_is_told_to_get_past_its_failure(operator, shop):
    book = f"  - {{id: book, nodeSlug: http-request, config: {{url: '{shop.url}/book'}}}}\n"
    book += "edges: [{from: read, to: book}]"
    start = operator.deploy(prices(operator.name) + book)
    run = operator.run("4,20")
    tried = operator.call("try", prices(operator.name, mended=True) + book, start)
    assert tried.kind_of(run) == "unknown"
    assert "a step that had failed would now succeed" in tried.text
    assert "read would now succeed. No answer is recorded for attempt 1 of book" in tried.text
    assert not shop.requests()


@embedded_only
def test_an_erased_run_and_one_at_work_cannot_be_known(operator):
    text = f"name: {operator.name}\nsettings: {{erasable: true}}\n"
    text += "nodes: [{id: nap, nodeSlug: wait, config: {seconds: '${{ input }}'}}]"
    start = operator.deploy(text)
    erased, waiting = (
        operator.run(0.01),
        operator.api("runs", {"workflow": operator.name, "input": 3600})["id"],
    )
    operator.api("erasures", {"runs": [erased]})
    tried = operator.call("try", text, start, run=waiting)
    assert "How these 2 runs would have ended cannot be known" in tried.text
    assert "Its data has been erased" in tried.text
    assert "It is still at work" in tried.text


@embedded_only
def test_many_failures_crowd_out_neither_the_cause_nor_the_runs_that_went_well(operator):
    start = operator.deploy(prices(operator.name))
    good, oldest = operator.run(1), operator.run([1])
    [record] = operator.api(f"incomplete?run={oldest}")["items"]
    for _ in range(12):
        operator.run("4,20")
    tried = operator.call("try", prices(operator.name, mended=True), start, cause=record["cause"])
    assert {f"trial-{good}", f"trial-{oldest}"} <= set(tried.ids)
    assert ("12 runs" in tried.text, "Try more runs" in tried.text) == (True, True)
    more = operator.call("try?more=1", prices(operator.name, mended=True), start, **tried.forms[0][1])
    assert ("14 runs" in more.text, "Try more runs" in more.text) == (True, False)


@embedded_only
def test_a_draft_with_errors_or_with_no_past_says_so(operator):
    refusal = operator.call("try", "name: [", assume=1)
    assert (refusal.status, "Line 1:" in refusal.text, refusal.forms[0][1]) == (400, True, {"assume": "1"})
    assert "has no past run" in operator.call("try", prices(operator.name)).text


@embedded_only
def test_a_failure_that_is_only_handled_is_not_told_as_mended(operator, shop):
    for item, status in enumerate((200, 400, 500)):
        shop.route(f"/{item}", Reply(status))

    def booking(attempts, on_error):
        retry = {"maxAttempts": attempts, "backoffSeconds": 0}
        book = step("book", "http-request", {"url": shop.url + "/${{ item }}"}, retry=retry, onError=on_error)
        each = step("each", "for-each", {"items": [0, 1, 2]})
        return definition(each, book, edges="each.item>book", name=operator.name)

    start = operator.deploy(booking(1, "break"))
    operator.run()
    tried = operator.call("try", booking(2, "ignore"), start)
    assert "book[1] would still fail, and the error would be handled." in tried.text
    assert "No answer is recorded for attempt 2 of book[2]" in tried.text
    assert "succeed" not in tried.text


@embedded_only
def test_a_run_that_fails_as_it_did_is_the_same_only_if_its_steps_are(operator, shop):
    def saga(undo, amount="item"):
        put = {"nodeSlug": "http-request", "config": {"method": "PUT", "url": f"{shop.url}/{undo}"}}
        nodes = (
            step("pay", "http-request", {"url": shop.url + "/pay"}, **({"undo": put} if undo else {})),
            step("each", "for-each", {"items": ["1,5", "none"]}),
            step("read", config={"value": "${{ " + amount + " | float }}"}),
        )
        return definition(*nodes, edges="pay>each each.item>read", name=operator.name)

    shop.route("/pay", Reply())
    start = operator.deploy(saga("refnd"))
    run = operator.run()
    drafts = saga("refnd"), saga("refund"), saga(None), saga("refnd", "item | replace(',', '.')")
    same, mended_undo, *others = (operator.call("try", draft, start) for draft in drafts)
    assert (same.kind_of(run), mended_undo.kind_of(run)) == ("same", "unknown")
    assert "No answer is recorded for what" in mended_undo.text
    assert [each.kind_of(run) for each in others] == ["changed", "changed"]
