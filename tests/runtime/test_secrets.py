import html
import json
from base64 import b64encode, urlsafe_b64encode
from dataclasses import replace
from urllib.parse import quote, quote_plus

import pytest

from mulligan.core.plan import Action, Node
from mulligan.core.values import MASK
from mulligan.nodes import NodeError
from mulligan.nodes.interface import Pause
from mulligan.runtime.secrets.scrubber import Scrubber
from mulligan.runtime.secrets.sources import Secrets
from tests.runtime.sample_nodes import Plain, answering, plain
from tests.support.nodes import NodeBench, run_node

SECRET = "Zq7 p/w+\"<é>&'\\?~Kx9Lm2"
TOKEN = "tok4Gh8sLq2Zx9Vb7Nm3Rt6Yw1Pd5Kc0Fj"
ECHO = answering(lambda config, context: config.value)

ENCODINGS = {
    "plain": str,
    "quoted": quote,
    "form": quote_plus,
    "quoted twice": lambda text: quote(quote(text, safe="")),
    "json": lambda text: json.dumps(text)[1:-1],
    "json twice": lambda text: json.dumps(json.dumps(text)[1:-1].replace("/", "\\/"))[1:-1],
    "html": html.escape,
    "html ascii": lambda text: html.escape(text).encode("ascii", "xmlcharrefreplace").decode(),
    "hex": lambda text: text.encode().hex(),
    "upper hex": lambda text: text.encode().hex().upper(),
    "repr": lambda text: repr(text)[1:-1],
    "bytes": lambda text: repr(text.encode())[2:-1],
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_encoded_echo_is_masked(encoding):
    text = json.dumps({"body": f"got {ENCODINGS[encoding](SECRET)}."}, ensure_ascii=False)
    assert json.loads(Scrubber([SECRET]).json(text)) == {"body": f"got {MASK}."}


@pytest.mark.parametrize("user", ["", "a:", "ab:", "abc:"])
@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
def test_base64_is_masked_at_any_alignment(user, encode):
    shown = Scrubber([SECRET]).text(encode(f"{user}{SECRET}!".encode()).decode())
    assert MASK in shown
    assert len(shown) <= len(MASK) + 10


@pytest.mark.parametrize("escape", [quote_plus, lambda text: json.dumps(text, ensure_ascii=False)])
def test_a_form_or_json_body_that_is_echoed_in_base64_is_masked(escape):
    secret = 'a "long"/secret+value'
    shown = Scrubber([secret]).text(b64encode(f"key={escape(secret)}".encode()).decode())
    assert MASK in shown
    assert len(shown) <= len(MASK) + 12


def test_a_short_secret_is_masked_only_as_a_word():
    scrubber = Scrubber(["test"])
    assert scrubber.text("the latest tests") == "the latest tests"
    assert scrubber.text("pw=test&q=a%20test") == f"pw={MASK}&q=a%20{MASK}"
    assert scrubber.text("Basic " + b64encode(b"me:test").decode()) == f"Basic {MASK}"


def test_keys_and_numbers_are_masked_and_no_member_is_lost():
    text = json.dumps({"12345678": 1, "abcdefgh": 12345678})
    assert json.loads(Scrubber(["12345678", "abcdefgh"]).json(text)) == {MASK: 1, MASK + "'": MASK}


def test_the_password_of_a_secret_url_is_a_secret_and_its_host_is_not():
    assert (
        Scrubber(["postgres://me:p%40ssword1@db/shop"]).prose("db refused p@ssword1") == f"db refused {MASK}"
    )


@pytest.mark.parametrize(
    ("secrets", "code"),
    [({}, "SECRET_MISSING"), ({"KEY": ""}, "SECRET_MISSING"), ({"KEY": "1"}, "SECRET_TOO_SHORT")],
)
async def test_an_unusable_secret_is_a_config_failure(secrets, code):
    error = (await run_node("set", {"value": "${{ secrets.KEY }}"}, secrets=secrets)).error
    assert (error.kind, error.code, error.effect) == ("config", code, "none")
    assert "KEY" in error.message


def test_a_file_is_read_anew_each_time_and_as_editors_save_it(tmp_path):
    secrets = Secrets(tmp_path, {"MULLIGAN_SECRET_BOTH": "environment"})
    (tmp_path / "BOTH").write_text("file")
    (tmp_path / "KEY").write_bytes(b"\xef\xbb\xbffirst\r\n")
    assert (secrets.require("KEY"), secrets.require("BOTH")) == ("first", "environment")
    (tmp_path / "KEY").write_text("second\n")
    assert secrets.require("KEY") == "second"
    assert Secrets(tmp_path / "inner", {}).get("../KEY") is None


@pytest.mark.parametrize(
    ("template", "shown"),
    [
        ("Bearer ${{ secrets.KEY }}", f"Bearer {MASK}"),
        ("key ${{ secrets.KEY | upper }} for ${{ input }}", f"key {MASK} for me"),
        ("${{ secrets.KEY[3:] }}", MASK),
        ("${{ {'user': input, 'key': secrets.KEY | reverse} }}", {"user": "me", "key": MASK}),
    ],
)
async def test_what_derives_from_a_secret_is_sent_but_not_recorded(template, shown):
    sent = []
    sender = answering(lambda config, _: sent.append(config.value) or config.value)
    async with NodeBench({"KEY": TOKEN}, [sender]) as bench:
        for slug in ("test:answer", "set"):
            result = await bench.run(slug, {"value": template}, "me")
            assert (result.config, result.output) == ({"value": shown}, shown)
    assert "7nm3rt" in str(sent).lower() + str(sent).lower()[::-1]


async def test_a_secret_in_a_url_leaves_the_rest_readable():
    result = await run_node(
        "test:answer",
        {"url": "http://shop/a?key=${{ secrets.KEY }}&n=1"},
        secrets={"KEY": SECRET},
        nodes=[ECHO],
    )
    assert result.config == {"url": f"http://shop/a?key={MASK}&n=1"}


async def test_a_secret_of_an_earlier_step_is_masked_by_a_fresh_engine():
    async with NodeBench(
        {"USED": "hunter22", "OTHER": "shipping"}, [answering(lambda *_: "shipping hunter22")]
    ) as bench:
        task = bench.task("test:answer")
        earlier = Node("earlier", Action("set", '{"value":"${{ secrets.USED }}"}'))
        result = await bench.attempt(replace(task, plan=replace(task.plan, nodes={"earlier": earlier})))
    assert result.output == f"shipping {MASK}"


async def test_a_token_fetched_by_one_step_is_masked_in_the_next():
    fetch = answering(lambda config, context: context.add_secret(TOKEN) if config.value else TOKEN)
    async with NodeBench(nodes=[fetch]) as bench:
        await bench.run("test:answer", {"value": True})
        assert (await bench.run("test:answer")).output == MASK


def _throw(error):
    raise error


@pytest.mark.parametrize(
    "body",
    [
        lambda key: _throw(RuntimeError(f"refused {key!r}")),
        lambda key: _throw(RuntimeError(f"refused {key[:20]}...{key[-12:]}")),
        lambda key: _throw(NodeError("auth", key, "x" * 1985 + key, details={key: [key], "cut": key[:15]})),
        lambda key: Plain(count="a long preamble " * 2 + key + " and more"),
    ],
)
async def test_no_part_of_a_secret_is_in_a_failure(body):
    failing = answering(lambda config, _: body(config.value))
    result = await run_node(
        "test:answer", {"value": "${{ secrets.KEY }}"}, secrets={"KEY": TOKEN}, nodes=[failing]
    )
    assert not any(TOKEN[start : start + 6] in repr(result.error) for start in range(len(TOKEN) - 5))


@pytest.mark.parametrize("template", ["${{ secrets.KEY | upper }}", "${{ secrets.KEY | upper | int }}"])
async def test_a_secret_that_does_not_fit_is_not_quoted(template):
    result = await run_node("test:plain", {"count": template}, secrets={"KEY": TOKEN}, nodes=[plain])
    assert TOKEN[:6].upper() not in repr(result.error)


async def test_rows_and_stored_outputs_are_scrubbed():
    def write(config, context):
        rows = context.rows()
        rows.add({"echo": config.value})
        return {"rows": rows.finish(), config.value: "x" * 100_000 + config.value}

    result = await run_node(
        "test:answer", {"value": "${{ secrets.KEY }}"}, secrets={"KEY": TOKEN}, nodes=[answering(write)]
    )
    assert result.output == {"rows": [{"echo": MASK}], MASK: "x" * 100_000 + MASK}


async def test_labels_are_masked_and_keys_refuse_secrets():
    template = "k-${{ secrets.KEY }}"
    result = await run_node(
        "test:answer", label=template, key_template=template, secrets={"KEY": TOKEN}, nodes=[ECHO]
    )
    assert (result.prepared.label, result.prepared.key, result.error.kind) == (f"k-{MASK}", None, "config")


async def test_written_out_passwords_are_masked_in_the_config():
    value = {
        "auth": {"basic": {"username": "me", "password": "pw"}},
        "smtp": "smtp://me:p@ss@mail:25",
        "to": "a@b",
    }
    result = await run_node("test:answer", {"value": value}, nodes=[ECHO])
    assert result.output == value
    assert result.config["value"] == {
        "auth": {"basic": {"username": "me", "password": MASK}},
        "smtp": f"smtp://me:{MASK}@mail:25",
        "to": "a@b",
    }


async def test_a_secret_in_a_memo_is_masked_and_comes_back_whole():
    url = f"http://shop/?page=2&key={quote_plus(SECRET)}"
    pager = answering(
        lambda _, context: (
            context.memo == {"next": url} if context.memo else Pause(context.now(), {"next": url})
        )
    )
    async with NodeBench({"KEY": SECRET}, [pager]) as bench:
        memo = (await bench.run("test:answer")).outcome.memo
        assert "Kx9Lm2" not in repr(memo)
        assert (await bench.run("test:answer", memo=memo)).output is True


async def test_recorded_data_that_happens_to_equal_a_secret_is_left_alone():
    config = {"value": ["${{ input }}", "${{ secrets.USER }}"]}
    assert (await run_node("set", config, "admin", secrets={"USER": "admin"})).output == ["admin", MASK]
