"""A step gets the true value of what the history shows with masks, or fails."""

from base64 import b64encode
from hashlib import sha256

import pytest

from mulligan.core.values import INLINE_LIMIT_BYTES, MASK, Inline, Masked, bounded, weight
from mulligan.log.payloads import MemoryPayloads
from mulligan.nodes import NodeError
from mulligan.runtime.values.data import stored_keys
from tests.runtime.sample_nodes import answering
from tests.runtime.test_secrets import ENCODINGS, SECRET, TOKEN
from tests.support.masks import FETCH, RUN, World, pure, send
from tests.support.nodes import NodeBench

SITE = {"site": "warehouse 2", "id": 7}
KEY = "sk_live_4f9a8b7c6d5e"
ECHO = {"id": 7, "seen": f"Bearer {KEY}"}
SITES = [{"site": "warehouse 2", "id": 1}, {"site": "shop", "id": 2}, {"site": "warehouse 1", "id": 3}]


def as_rows(rows):
    def answer(context):
        writer = context.rows()
        for row in rows:
            writer.add(row)
        return {"rows": writer.finish()}

    return answer


async def sent(answer, nodes, edges=None, **secrets):
    world = World(answer, **secrets)
    run = await world.run(nodes, edges)
    assert run.status in ("succeeded", "warning"), run.error
    assert "warehouse" not in world.stored
    return world.sent


@pytest.mark.parametrize(
    "data",
    [
        SITE,
        "warehouse",
        {"warehouse": {"a warehouse": "warehouse, warehouse"}, MASK: 1, "last": 2},
        [MASK, f"{MASK} warehouse {MASK}", {"text": [[0, 8, ["DB"], ""]]}],
        {"long": "é" * 100_000 + "warehouse", "many": ["warehouse"] * 3000},
        {"file": b64encode(b"\xff\x00warehouse\xfe").decode(), "lone": "\ud800warehouse"},
    ],
    ids=["text", "whole", "names", "look-alikes", "stored", "binary"],
)
async def test_the_next_steps_get_what_the_far_side_said(data):
    nodes = {"one": send(), "copy": pure("set", value="${{ input }}"), "two": send()}
    assert await sent(data, nodes) == [data, data]


@pytest.mark.parametrize("encoding", ENCODINGS)
async def test_an_encoded_secret_comes_back_as_it_was_spelled(encoding):
    world = World(text := f"got {ENCODINGS[encoding](SECRET)}.", DB=SECRET)
    run = await world.run({"send": send()})
    assert (world.sent, world.shown(run.outputs)) == ([text], {"send": f"got {MASK}."})


async def test_a_number_comes_back_as_a_number():
    world = World({"id": 4812345678}, DB="12345678")
    await world.run({"next": pure("set", value="${{ input.id + 1 }}"), "send": send()})
    assert world.sent == [4812345679]
    assert "1234567" not in world.stored


@pytest.mark.parametrize(
    ("expression", "true", "shown"),
    [
        ("input[0].site", "warehouse 2", f"{MASK} 2"),
        ("nodes.fetch[-1].site ~ '!'", "warehouse 1!", f"{MASK} 1!"),
        ("input[0].site | upper", "WAREHOUSE 2", f"{MASK} 2"),
        ("input[0].site | reverse", "2 esuoheraw", f"2 {MASK}"),
        ("input[0].site[:3]", "war", MASK),
        ("input[0].site | length", 11, MASK),
        ("input | length", 3, 3),
        ("'near' if input[0].site[0] == 'w' else 'far'", "near", "near"),
        ("input | selectattr('site', 'gt', 'w') | map(attribute='id') | list", [1, 3], [1, 3]),
        ("input | sort(attribute='site') | map(attribute='id') | list", [2, 3, 1], [2, 3, 1]),
        ("{input[0].site: 1, input[2].site: 2}", {"warehouse 2": 1, "warehouse 1": 2}, None),
        ("input | tojson | fromjson", SITES, None),
        ("secrets.DB | upper", "WAREHOUSE", MASK),
    ],
)
async def test_an_expression_works_on_the_true_data_and_gives_nothing_away(expression, true, shown):
    world = World(SITES)
    nodes = {"made": pure("set", value=f"${{{{ {expression} }}}}"), "send": send()}
    run = await world.run(nodes | {"end": pure("set", value="${{ nodes.made }}")})
    assert world.sent == [true]
    assert shown is None or world.shown(run.outputs) == {"end": shown}
    assert "warehouse" not in world.stored
    assert "esuoheraw" not in world.stored


async def test_a_member_is_found_by_its_true_name():
    nodes = {"send": send("${{ input[secrets.DB].qty }}"), "more": send("${{ nodes.fetch.stock.qty }}")}
    world = World({"warehouse": {"qty": 3}, "stock": {"qty": "warehouse"}}, DB="warehouse")
    await world.run(nodes)
    assert world.sent == [3, "warehouse"]
    world = World({"warehouse": {"qty": 3}})
    await world.run({"send": send("${{ input.warehouse.qty }}")})
    assert world.sent == [3]


async def test_a_condition_sees_the_true_data():
    nodes = {"check": pure("check", condition="${{ input.site[0] == 'w' }}"), "send": send()}
    assert await sent(SITE, nodes, "fetch > check, check.match > send") == [SITE]


@pytest.mark.parametrize("expression", ["input.site | upper | int", "input.site[1:] | reverse | int"])
async def test_a_failed_expression_quotes_no_secret(expression):
    world = World(SITE)
    run = await world.run({"send": send(f"${{{{ {expression} }}}}")})
    assert run.error.kind == "data"
    assert "rehou" not in world.stored
    assert "uoher" not in world.stored


@pytest.mark.parametrize("count", [1, 1500], ids=["inline", "stored"])
@pytest.mark.parametrize("form", [lambda rows: {"rows": rows}, as_rows], ids=["list", "row set"])
async def test_a_loop_gives_true_items_and_results(form, count):
    rows = [{**row, "pad": "." * 20} for row in SITES] * count
    nodes = {
        "each": pure("for-each", items="${{ input.rows }}", batchSize=1000, collect="item"),
        "item": send("${{ item }}"),
        "all": send("${{ input.results }}"),
    }
    *batches, results = await sent(form(rows), nodes, "fetch > each, each.item > item, each.done > all")
    assert results == batches == [rows[start : start + 1000] for start in range(0, len(rows), 1000)]


async def test_a_loop_takes_single_rows_and_items_that_hold_row_sets():
    nodes = {"each": pure("for-each", items="${{ input.rows }}"), "send": send("${{ item.site }}")}
    edges = "fetch > each, each.item > send"
    assert await sent(as_rows(SITES), nodes, edges) == [row["site"] for row in SITES]
    nodes["each"] = pure("for-each", items=[{"site": "${{ input.rows }}", "pad": "." * 70_000}])
    assert await sent(as_rows(SITES), nodes, edges) == [SITES]


async def test_each_bundle_checks_the_secret_of_a_large_value_that_it_looks_into():
    world = World([f"warehouse {number}" for number in range(200)])
    nodes = {"each": pure("for-each", items=[5, 6, 7]), "send": send("${{ nodes.fetch[item] }}")}
    world.after_send = lambda: world.sent[1:] and world.environment.update(MULLIGAN_SECRET_DB="depot-9")
    run = await world.run(nodes, "fetch > each, each.item > send")
    assert (world.sent, run.error.code) == (["warehouse 5", "warehouse 6"], "SECRET_CHANGED")


async def test_a_worker_reads_and_writes_true_rows():
    nodes = {"work": {"config": {"value": "double"}}, "send": send("${{ input.rows }}")}
    assert await sent(as_rows(["warehouse ", "shop "]), nodes) == [["warehouse warehouse ", "shop shop "]]


async def test_a_directive_resumes_with_the_true_data():
    nodes = {"fails": send("${{ input.absent }}", onError="route"), "send": send()}
    nodes["resume"] = pure("resume", output="${{ error.input.site }}")
    assert await sent(SITE, nodes, "fetch > fails > send, fails.error > resume") == ["warehouse 2"]


async def test_a_merge_and_a_child_run_pass_on_the_true_data():
    world = World(SITE)
    world.deploy(
        "child",
        {"inner": send(), "answer": pure("set", value="${{ trigger.payload.fetch }}")},
        "inner > answer",
    )
    nodes = {
        "other": pure("set", value=1),
        "merge": pure("merge"),
        "call": pure("run-workflow", name="child"),
    }
    await world.run(nodes | {"send": send()}, "fetch > merge, other > merge, merge > call > send")
    assert world.sent == [{"fetch": SITE, "other": 1}, {"answer": SITE}]
    assert "warehouse" not in world.stored


async def test_an_error_route_gets_the_true_input_and_the_true_text_that_it_names():
    refusal = NodeError("data", "HTTP_409", "warehouse 2 exists", details={"body": SITE})
    nodes = {
        "made": pure("set", value="${{ secrets.DB }} 1"),
        "fetch": FETCH | {"onError": "route"},
        "tell": send(["${{ error.input }}", "${{ error.details.body.site }}", "${{ error.message }}"]),
        "again": pure("throw") | {"onError": "route"},
        "send": send("${{ error.details.cause.details.body.site }}"),
    }
    world = World(refusal)
    await world.run(nodes, "made > fetch, fetch.error > tell > again, again.error > send")
    assert world.sent == [["warehouse 1", "warehouse 2", f"{MASK} 2 exists"], "warehouse 2"]
    assert "warehouse" not in world.stored


async def test_a_parent_gets_the_true_details_of_its_childs_failure():
    world = World(NodeError("data", "HTTP_409", "no", details={"body": SITE, "child": "warehouse"}))
    world.deploy("child", {"fetch": FETCH})
    nodes = {"fetch": pure("run-workflow", name="child") | {"onError": "route"}}
    tell = send(["${{ error.details.body.site }}", "${{ error.details.child.workflow }}"])
    await world.run(nodes | {"send": tell}, "fetch.error > send")
    assert world.sent == [["warehouse 2", "child"]]
    assert "warehouse" not in world.stored


async def reported(secret, nodes, edges):
    """What an error route sends about a step that had the secret in its input and in its refusal."""
    world = World(NodeError("auth", "HTTP_401", "no", details={"body": {"why": f"bad {secret}"}}), DB=secret)
    first = {"made": pure("set", value={"key": "${{ secrets.DB }}"}), "fetch": FETCH | {"onError": "route"}}
    await world.run(first | nodes, f"made > fetch, fetch.error > {edges}")
    return str(world.sent)


@pytest.mark.parametrize("secret", ["hunter22", KEY])
@pytest.mark.parametrize("value", ["input", "error", "error.details", "error.details.body | tojson"])
async def test_a_failure_that_is_sent_on_keeps_its_masks(value, secret):
    tell = {"send": send(f"Failed: ${{{{ {value} }}}}")}
    through_set = {"copy": pure("set", value=f"${{{{ {value} }}}}"), "send": send()}
    for text in await reported(secret, tell, "send"), await reported(secret, through_set, "copy > send"):
        assert f"bad {MASK}" in text
        assert secret not in text


@pytest.mark.parametrize("copies", ["copy", "copy > again"])
async def test_a_copy_of_a_failure_is_data_where_the_failure_is(copies):
    nodes = {
        "made": pure("set", value={"site": "${{ secrets.DB }} 1"}),
        "fetch": FETCH | {"onError": "route"},
        "copy": pure("set", value={"failure": "${{ error }}"}),
        "send": send([f"${{{{ input.failure{path} }}}}" for path in (".input", ".details.body.site", "")]),
    }
    nodes |= {"again": pure("set", value="${{ input }}")} if "again" in copies else {}
    refusal = NodeError("data", "HTTP_409", "no", details={"body": SITE})
    [[own_input, site, whole]] = await sent(refusal, nodes, f"made > fetch, fetch.error > {copies} > send")
    assert (own_input, site) == ({"site": "warehouse 1"}, "warehouse 2")
    assert (whole["input"], whole["details"]["body"]["site"]) == ({"site": f"{MASK} 1"}, f"{MASK} 2")


async def test_a_child_that_is_given_a_failure_can_send_its_input_again():
    world = World(NodeError("data", "HTTP_409", "no"))
    world.deploy("dead-letters", {"send": send("${{ input.input }}")})
    nodes = {
        "made": pure("set", value="${{ secrets.DB }} 1"),
        "fetch": FETCH | {"onError": "route"},
        "keep": pure("run-workflow", name="dead-letters", input="${{ error }}"),
    }
    await world.run(nodes, "made > fetch, fetch.error > keep")
    assert world.sent == ["warehouse 1"]
    assert "warehouse" not in world.stored


async def test_a_credential_in_a_failure_stays_masked_even_where_it_is_named():
    assert await reported(KEY, {"send": send("${{ error.details.body.why }}")}, "send") == f"['bad {MASK}']"


async def test_a_failure_that_quotes_a_fetched_token_can_be_reported():
    def refuse(context):
        context.add_secret(TOKEN)
        raise NodeError("auth", "HTTP_401", "no", details={"body": f"bad {TOKEN}"})

    world = World(refuse)
    nodes = {"fetch": FETCH | {"onError": "route"}, "send": send("${{ error.details.body }}")}
    await world.run(nodes, "fetch.error > send")
    assert world.sent == [f"bad {MASK}"]


async def test_details_that_stand_in_for_an_output_are_data_again():
    refusal, output = NodeError("data", "HTTP_409", "no", details={"body": SITE}), "${{ error.details.body }}"
    nodes = {"fetch": FETCH | {"onError": {"directive": "resume", "output": output}}, "send": send()}
    assert await sent(refusal, nodes) == [SITE]
    nodes |= {"fetch": FETCH | {"onError": "route"}, "resume": pure("resume", output=output)}
    assert await sent(refusal, nodes, "fetch > send, fetch.error > resume") == [SITE]


@pytest.mark.parametrize(
    "nodes",
    [
        {"send": send()},
        {"send": send("Got ${{ input.rows[0] }}")},
        {"copy": pure("set", value={"all": "${{ input }}"}), "send": send()},
    ],
    ids=["whole", "as text", "copied"],
)
@pytest.mark.parametrize("answer", [{"rows": [ECHO]}, as_rows([ECHO])], ids=["inline", "row set"])
async def test_a_credential_that_an_answer_repeats_is_not_sent_on_unasked(answer, nodes):
    world = World(answer, DB=KEY)
    error = (await world.run(nodes)).error
    assert (world.sent, error.kind, error.code, error.effect) == ([], "data", "SECRET_ECHOED", "none")
    assert ".0.seen repeats the secret DB" in error.message
    assert KEY not in world.stored


@pytest.mark.parametrize(
    ("value", "true"),
    [
        ("${{ input.seen }}", ECHO["seen"]),
        ("${{ input | omit('seen') }}", {"id": 7}),
        (["${{ input | length }}", "${{ input.seen }}"], [2, ECHO["seen"]]),
        (["${{ input }}", "${{ secrets.DB }}"], [ECHO, KEY]),
    ],
)
async def test_a_step_that_asks_for_a_repeated_credential_or_leaves_it_out_goes_on(value, true):
    world = World(ECHO, DB=KEY)
    await world.run({"copy": pure("set", value="${{ input }}"), "send": send(value)})
    assert world.sent == [true]


async def test_a_repeated_credential_is_found_in_a_row_set_too_large_to_hold():
    world = World(as_rows(["." * 100_000] * 50 + [ECHO]), DB=KEY)
    error = (await world.run({"send": send("${{ input.rows }}")})).error
    assert (len(world.sent), error.code) == (0, "SECRET_ECHOED")


async def test_a_long_secret_that_the_step_did_not_send_is_data():
    world = World(ECHO, OTHER=KEY)
    await world.run({"send": send()})
    assert world.sent == [ECHO]
    assert KEY not in world.stored


async def test_a_substitute_and_an_undo_have_the_true_data():
    fails = send("${{ input.absent }}", onError={"directive": "resume", "output": "${{ error.input.site }}"})
    nodes = {
        "fetch": FETCH | {"undo": send()},
        "fails": fails,
        "send": send(),
        "stop": pure("stop-and-error"),
    }
    world = World(SITE)
    await world.run(nodes)
    assert world.sent == ["warehouse 2", SITE]


@pytest.mark.parametrize(("now", "code"), [("depot-9", "SECRET_CHANGED"), ("", "SECRET_MISSING")])
@pytest.mark.parametrize("answer", [{"rows": [SITE]}, as_rows([SITE])], ids=["inline", "row set"])
async def test_after_a_secret_has_changed_only_a_step_that_reads_its_place_fails(answer, now, code):
    world = World(lambda context: {"id": 7, **(answer(context) if callable(answer) else answer)})
    world.after_fetch = lambda: world.environment.update(MULLIGAN_SECRET_DB=now)
    run = await world.run({"beside": send("${{ input.id }}"), "send": send("${{ nodes.fetch.rows }}")})
    assert (world.sent, run.error.node, run.error.code, run.error.effect) == ([7], "send", code, "none")
    assert "rows.0.site was masked for the secret DB" in run.error.message


async def test_a_fetched_token_is_not_kept_and_its_mask_is_never_sent():
    world = World(lambda context: context.add_secret(TOKEN) or {"id": 7, "token": TOKEN})
    run = await world.run({"beside": send("${{ input.id }}"), "send": send("${{ nodes.fetch }}")})
    assert (world.sent, run.error.code) == ([7], "SECRET_NOT_KEPT")
    assert TOKEN.lower() not in world.stored


async def test_an_idempotency_key_takes_only_a_digest_of_masked_data():
    world = World(SITE)
    run = await world.run({"send": send(idempotencyKey="${{ input.site }}")})
    assert (world.sent, run.error.code) == ([], "BAD_IDEMPOTENCY_KEY")
    assert "warehouse" not in world.stored
    world = World(SITE)
    await world.run({"send": send(idempotencyKey="site-${{ input.site | sha256 }}")})
    assert f"site-{sha256(b'warehouse 2').hexdigest()}" in world.stored


async def test_a_recorded_setting_does_not_act_on_a_mask():
    run = await World(SITE).run({"call": pure("run-workflow", name="${{ input.site }}")})
    assert (run.error.code, run.error.message[:5]) == ("SECRET_IN_SETTING", "name:")


async def test_every_payload_of_a_masked_value_is_named():
    world = World(lambda context: as_rows(SITES)(context) | {"many": ["warehouse"] * 9000})
    run = await world.run({})
    payloads = world.driver.payloads
    assert set(stored_keys(run.outputs, payloads)) == set(payloads.contents)


@pytest.mark.parametrize("sizes", [(10, 70_000), (70_000, 10), (65_500, 65_500), (65_500, 100)])
def test_a_masked_value_fits_in_an_event(sizes):
    value = Masked(*(Inline("1" * size) for size in sizes))
    assert weight(bounded(value, RUN, MemoryPayloads().contents)) <= INLINE_LIMIT_BYTES


@pytest.mark.parametrize("site", [f"{MASK} 2", as_rows([f"{MASK} 2"])], ids=["text", "row set"])
async def test_a_run_of_format_version_1_sends_a_mask_only_in_a_report(site):
    world = World(lambda context: {"id": 7, "site": site(context) if callable(site) else site})
    world.masks_noted = False
    nodes = {
        "beside": send("${{ input.id }}"),
        "send": send("${{ nodes.fetch.site }}", onError="route"),
        "tell": send("${{ error.code }}: ${{ error.message }}"),
    }
    await world.run(nodes, "fetch > beside > send, send.error > tell")
    beside, report = world.sent
    assert beside == 7
    assert report.startswith(f"SECRET_NOT_KEPT: value holds {MASK}")


async def child_of_an_old_run(answer, expression):
    """What the child sent, or the code of its failure."""
    world = World(answer)
    world.masks_noted = False
    world.deploy("child", {"send": send(f"${{{{ {expression} }}}}")})
    run = await world.run({"call": pure("run-workflow", name="child", input="${{ input }}")})
    return world.sent[0] if world.sent else run.error.code


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("input.id", 7),
        ("input.noted", "warehouse 2"),
        ("input.list[0]", "a"),
        ("input.list[-1]", "SECRET_NOT_KEPT"),
        ("input.list[1] | upper", "SECRET_NOT_KEPT"),
        ("input.list[1] == 'shop 2'", "SECRET_NOT_KEPT"),
        ("input.names", "SECRET_NOT_KEPT"),
        ("input.mixed", "SECRET_NOT_KEPT"),
        ("input", "SECRET_NOT_KEPT"),
    ],
)
async def test_the_child_of_a_run_of_format_version_1_gets_true_values_or_fails(expression, result):
    answer = {"id": 7, "noted": "warehouse 2", "list": ["a", f"{MASK} 2"], "names": {MASK: 1}}
    assert await child_of_an_old_run(answer | {"mixed": f"warehouse {MASK}"}, expression) == result


@pytest.mark.parametrize(("site", "result"), [("shop", ["a", "shop"]), (f"{MASK} 2", "SECRET_NOT_KEPT")])
async def test_a_row_set_of_format_version_1_is_of_use_to_a_child_unless_it_has_a_mask(site, result):
    assert await child_of_an_old_run(as_rows(["a", site]), "input.rows") == result


async def test_what_format_version_1_stored_opens_as_it_did():
    memo = Inline('{"mulligan:sealed":["{\\"next\\":\\"?key=",["KEY",1],"\\"}"]}')
    seen = []
    reader = answering(lambda _, context: seen.extend([context.memo, context.input]))
    async with NodeBench({"KEY": "a/long key"}, [reader]) as bench:
        await bench.run("test:answer", input=f"{MASK} 2", memo=memo)
    assert seen == [{"next": "?key=a%2Flong%20key"}, f"{MASK} 2"]
