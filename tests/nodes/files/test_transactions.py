import itertools
import os

import pytest

from mulligan.core.attempts import Emit
from mulligan.nodes.catalog import Catalog
from mulligan.nodes.storage.local import LocalPlace
from mulligan.nodes.storage.s3 import S3Place
from tests.support.nodes import run_node

AGAIN = {"attempt": 2, "in_doubt": True}


class Step:
    """A transactional step, with the undo and confirm that it declares."""

    def __init__(self, slug, config, secrets=None):
        self.slug, self.config, self.secrets = slug, {**config, "transactional": True}, secrets
        self.transaction = Catalog().get(slug).transaction(self.config)

    async def run(self, input=None, **fields):
        self.output = (await run_node(self.slug, self.config, input, secrets=self.secrets, **fields)).output
        return self

    async def attempt(self, phase, **fields):
        action = getattr(self.transaction, phase)
        return await run_node(action.slug, action.config, self.output, secrets=self.secrets, step=2, **fields)

    async def settle(self, phase):
        """Twice, as after a crash that kept the first success from being recorded."""
        for fields in ({}, AGAIN):
            outcome = (await self.attempt(phase, **fields)).outcome
            assert isinstance(outcome, Emit), outcome


def visible(place):
    return {name: content for name, content in place.files().items() if ".mulligan-" not in name}


@pytest.mark.parametrize(("phase", "content"), [("confirm", b"new"), ("undo", b"old")])
async def test_a_staged_write_appears_at_commit_or_is_discarded(place, phase, content):
    config = {**place.access, "path": place.put("a.txt", b"old"), "content": "new", "overwrite": True}
    step = await Step("write-file", config).run()
    await step.run(**AGAIN)
    assert step.transaction.staged
    assert (len(place.files()), visible(place)) == (2, {"a.txt": b"old"})
    await step.settle(phase)
    assert place.files() == {"a.txt": content}


async def test_a_staged_copy_takes_a_name_that_is_free_at_commit(place):
    config = {**place.access, "from": place.put("a.txt", b"mine"), "to": f"{place.url}/out/"}
    step = await Step("copy-file", config).run()
    place.put("out/a.txt", b"theirs")
    await step.settle("confirm")
    assert place.files() == {"a.txt": b"mine", "out/a.txt": b"theirs", "out/a-1.txt": b"mine"}


async def test_a_commit_replaces_no_file_that_arrived_meanwhile(local):
    step = await Step("write-csv", {"path": f"{local.url}/a.csv", "rows": [{"a": 1}]}).run()
    local.put("a.csv", b"theirs")
    assert (await step.attempt("confirm")).error.code == "FILE_EXISTS"
    assert sorted(local.files().values()) == [b"a\r\n1\r\n", b"theirs"]


async def test_a_commit_fails_if_the_staged_file_was_removed(local):
    step = await Step(
        "write-file", {"path": local.put("a", b"old"), "content": "new", "overwrite": True}
    ).run()
    os.remove(local.root / step.output["transaction"]["hidden"])
    assert (await step.attempt("confirm")).error.code == "FILE_NOT_FOUND"


async def test_a_commit_works_from_another_folder(local, tmp_path, monkeypatch):
    monkeypatch.chdir(local.root)
    step = await Step("write-file", {"path": "a", "content": "new"}).run()
    monkeypatch.chdir(tmp_path)
    await step.settle("confirm")
    assert local.files() == {"a": b"new"}


async def test_a_commit_finds_the_secret_login_of_its_step(sftp, home, new_place):
    sftp.trust(home)
    folder = new_place("sftp")
    url = folder.url.replace("feed@", "${{ secrets.USER }}:${{ secrets.PASSWORD }}@")
    config = {"path": url + "/${{ secrets.USER }}/${{ input.name }}", "content": "new"}
    step = await Step("write-file", config, {"USER": sftp.user, "PASSWORD": sftp.password}).run({"name": "a"})
    assert sftp.password not in str(step.output)
    await step.settle("confirm")
    assert folder.files() == {"feed/a": b"new"}


@pytest.mark.parametrize(
    ("phase", "files"), [("undo", {"in/a": b"new", "out/a": b"old"}), ("confirm", {"out/a": b"new"})]
)
async def test_a_move_keeps_the_file_it_replaces_until_commit(place, phase, files):
    paths = {"from": place.put("in/a", b"new"), "to": place.put("out/a", b"old")}
    step = await Step("move-file", {**place.access, **paths, "overwrite": True}).run()
    await step.run(**AGAIN)
    assert visible(place) == {"out/a": b"new"}
    await step.settle(phase)
    assert place.files() == files


async def test_moving_back_replaces_no_new_arrival(local, place):
    config = {**place.access, "from": place.put("a.txt", b"first"), "to": f"{local.url}/done/"}
    step = await Step("move-file", config).run()
    place.put("a.txt", b"second")
    await step.settle("undo")
    assert (place.files(), local.files()) == ({"a.txt": b"second", "a-1.txt": b"first"}, {})


@pytest.mark.parametrize(("source_kind", "target_kind"), [("local", "local"), ("local", "s3")])
async def test_a_rollback_cut_off_at_any_change_ends_the_same(
    new_place, monkeypatch, source_kind, target_kind
):
    changes_left = None

    def interruptible(method):
        async def call(*arguments):
            nonlocal changes_left
            if changes_left is not None and (changes_left := changes_left - 1) < 0:
                raise RuntimeError("cut off")
            return await method(*arguments)

        return call

    for kind, name in itertools.product((LocalPlace, S3Place), ("create", "rename", "remove")):
        monkeypatch.setattr(kind, name, interruptible(getattr(kind, name)))
    for limit in itertools.count():
        source, target = new_place(source_kind), new_place(target_kind)
        paths = {"from": source.put("a", b"new"), "to": target.put("a", b"old")}
        step = await Step("move-file", {**target.access, **paths, "overwrite": True}).run()
        changes_left = limit
        finished = isinstance((await step.attempt("undo")).outcome, Emit)
        changes_left = None
        assert (await step.attempt("undo", **AGAIN)).output is None
        assert (source.files(), target.files()) == ({"a": b"new"}, {"a": b"old"})
        if finished:
            break
    assert limit >= 2


async def test_a_delete_waits_for_the_commit(place):
    step = await Step("delete-file", {**place.access, "path": place.put("a", b"x")}).run()
    assert place.files() == {"a": b"x"}
    await step.settle("confirm")
    assert place.files() == {}


async def test_a_deferred_delete_keeps_a_file_that_has_changed(local):
    step = await Step("delete-file", {"path": local.put("a", b"x")}).run()
    local.put("a", b"tomorrow")
    assert (await step.attempt("confirm")).error.code == "FILE_CHANGED"
    assert local.files() == {"a": b"tomorrow"}
