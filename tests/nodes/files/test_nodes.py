import asyncio
import itertools
import os
import random

import pytest

from mulligan.nodes.catalog import Catalog
from tests.support.nodes import run_node

KINDS = ["local", "sftp", "s3"]
ODD_NAME = "Bestellung #7 100%25 ?[ä]*.csv"
AGAIN = {"attempt": 2, "in_doubt": True}


async def run(slug, place, fields=None, **config):
    config = {key.rstrip("_"): value for key, value in config.items()}
    return await run_node(slug, {**place.access, **config}, **(fields or {}))


def failure(result):
    return result.error.kind, result.error.code, result.error.effect


async def test_a_written_file_is_listed_read_and_deleted_by_its_listed_path(place):
    path = f"{place.url}/new/folder/{ODD_NAME}"
    written = await run("write-file", place, path=path, content="Grüße")
    assert written.output == {"path": path, "size": 7}
    assert place.files() == {f"new/folder/{ODD_NAME}": "Grüße".encode()}
    [listed] = (await run("list-files", place, path=f"{place.url}/new/folder")).output["files"]
    assert (listed["name"], listed["size"]) == (ODD_NAME, 7)
    read = await run("read-file", place, {"input": listed}, path="${{ input.path }}")
    assert read.output["content"] == "Grüße"
    assert (await run("delete-file", place, path=listed["path"])).output == {"path": path, "size": 7}
    assert place.files() == {}


async def test_a_listing_is_sorted_and_leaves_out_folders_and_hidden_files(place):
    for name in ("b.csv", "a.csv", "c.txt", "._a.csv", ".mulligan-1.staged", "old.csv/d.csv"):
        place.put(name, b"x")
    for pattern, names in (("*.csv", ["a.csv", "b.csv"]), (".*", ["._a.csv"])):
        files = (await run("list-files", place, path=f"{place.url}/", pattern=pattern)).output["files"]
        assert [file["path"] for file in files] == [f"{place.url}/{name}" for name in names]


async def test_a_write_replaces_a_file_only_when_told_to(place):
    path = place.put("a.txt", b"old")
    assert failure(await run("write-file", place, path=path, content="new")) == (
        "data",
        "FILE_EXISTS",
        "none",
    )
    assert place.files() == {"a.txt": b"old"}
    await run("write-file", place, path=path, content={"n": 1}, overwrite=True)
    assert place.files() == {"a.txt": b'{"n":1}'}


@pytest.mark.parametrize("slug", ["read-file", "read-csv", "delete-file", "copy-file", "move-file"])
async def test_a_missing_file_is_a_data_failure(place, slug):
    place.put("done/a.csv", b"yesterday")
    path = f"{place.url}/a.csv"
    config = {"from": path, "to": f"{place.url}/done/"} if slug[:4] in ("copy", "move") else {"path": path}
    result = await run(slug, place, {"attempt": 2}, **config)
    assert failure(result) == ("data", "FILE_NOT_FOUND", "none")
    assert path in result.error.message


@pytest.mark.parametrize(("source_kind", "target_kind"), list(itertools.product(KINDS, KINDS)))
async def test_files_are_copied_and_moved_between_any_two_places(new_place, source_kind, target_kind):
    source, target = new_place(source_kind), new_place(target_kind)
    content = random.Random(1).randbytes(1_200_000)
    target.put("in/a.csv.gz", b"first")
    config = {**source.access, **target.access, "from": source.put("a.csv.gz", content)}
    copied = await run_node("copy-file", {**config, "to": f"{target.url}/in"})
    moved = await run_node("move-file", {**config, "to": f"{target.url}/in/"})
    assert copied.output == {"path": f"{target.url}/in/a-1.csv.gz", "size": len(content)}
    assert moved.output["path"] == f"{target.url}/in/a-2.csv.gz"
    assert source.files() == {}
    assert target.files() == {"in/a.csv.gz": b"first", "in/a-1.csv.gz": content, "in/a-2.csv.gz": content}


@pytest.mark.parametrize("slug", ["copy-file", "move-file"])
async def test_onto_a_file_a_transfer_fails_unless_it_may_overwrite(place, slug):
    paths = {"from": place.put("a", b"new"), "to": place.put("b", b"old")}
    assert failure(await run(slug, place, **paths)) == ("data", "FILE_EXISTS", "none")
    assert place.files() == {"a": b"new", "b": b"old"}
    await run(slug, place, overwrite=True, **paths)
    assert place.files() == ({"a": b"new"} if slug == "copy-file" else {}) | {"b": b"new"}


async def test_racing_moves_into_one_folder_lose_nothing(place):
    sources = [place.put(f"{number}/a.txt", b"%d" % number) for number in range(4)]
    await asyncio.gather(*(run("move-file", place, from_=path, to=f"{place.url}/all/") for path in sources))
    files = place.files()
    assert sorted(files) == ["all/a-1.txt", "all/a-2.txt", "all/a-3.txt", "all/a.txt"]
    assert sorted(files.values()) == [b"0", b"1", b"2", b"3"]


@pytest.mark.parametrize("overwrite", [False, True])
async def test_a_file_moved_onto_itself_stays(place, overwrite):
    path = place.put("a.txt", b"only")
    for to in (path, f"{place.url}/"):
        assert (await run("move-file", place, from_=path, to=to, overwrite=overwrite)).output["path"] == path
    assert place.files() == {"a.txt": b"only"}


@pytest.mark.parametrize("transactional", [False, True])
async def test_a_file_moved_onto_itself_by_another_address_stays(new_place, transactional):
    remote = new_place("sftp")
    paths = {"from": remote.put("a.txt", b"only"), "to": str(remote.root / "a.txt")}
    await run("move-file", remote, overwrite=True, transactional=transactional, **paths)
    assert remote.files() == {"a.txt": b"only"}


async def test_a_link_moved_onto_its_own_file_does_not_replace_it(local):
    path = local.put("a.txt", b"only")
    (local.root / "link").symlink_to(path)
    await run("move-file", local, from_=f"{local.url}/link", to=path, overwrite=True)
    assert local.files()["a.txt"] == b"only"


@pytest.mark.parametrize("slug", ["copy-file", "move-file"])
async def test_a_transfer_repeated_after_a_crash_finds_its_own_work(place, slug):
    place.put("done/a.txt", b"yesterday")
    paths = {"from": place.put("a.txt", b"today"), "to": f"{place.url}/done/"}
    first = await run(slug, place, **paths)
    files = place.files()
    assert (await run(slug, place, AGAIN, **paths)).output == first.output
    assert place.files() == files


async def test_a_move_cut_off_before_removing_its_source_is_completed(place):
    place.put("done/a.txt", b"today")
    await run("move-file", place, AGAIN, from_=place.put("a.txt", b"today"), to=f"{place.url}/done/")
    assert place.files() == {"done/a.txt": b"today"}


async def test_a_repeated_write_accepts_its_own_content_and_no_other(place):
    path = place.put("a.txt", b"mine")
    assert (await run("write-file", place, AGAIN, path=path, content="mine")).output["size"] == 4
    assert (await run("write-file", place, AGAIN, path=path, content="more")).error.code == "FILE_EXISTS"
    assert place.files() == {"a.txt": b"mine"}


async def test_a_repeated_delete_succeeds(local):
    assert (await run("delete-file", local, AGAIN, path=f"{local.url}/gone")).output["size"] == 0


@pytest.mark.parametrize("kind", ["local", "sftp"])
async def test_concurrent_appends_all_arrive(new_place, kind):
    place, lines = new_place(kind), [f"line {number}\n" for number in range(6)]
    path = f"{place.url}/logs/a.log"
    await asyncio.gather(*(run("write-file", place, path=path, content=line, append=True) for line in lines))
    assert sorted(place.files()["logs/a.log"].decode().splitlines(keepends=True)) == lines


async def test_an_append_writes_the_byte_order_mark_once(local):
    for text in "ab":
        await run("write-file", local, path=f"{local.url}/a", content=text, append=True, encoding="utf-16")
    assert local.files() == {"a": "ab".encode("utf-16")}


async def test_a_replaced_file_keeps_its_permissions(local):
    path = local.put("private", b"old")
    os.chmod(path, 0o600)
    await run("write-file", local, path=path, content="new", overwrite=True)
    assert os.stat(path).st_mode & 0o777 == 0o600


async def test_a_file_over_the_limit_is_refused_unread(local):
    path = local.put("huge", b"")
    os.truncate(path, 500 * 1024**3)
    result = await run("read-file", local, path=path)
    assert failure(result) == ("data", "VALUE_TOO_LARGE", "none")


async def test_text_is_read_in_the_stated_encoding(local):
    path = local.put("a", "one\nGrüße".encode("cp1252"))
    assert "line 2" in (await run("read-file", local, path=path)).error.message
    assert (await run("read-file", local, path=path, encoding="cp1252")).output["content"] == "one\nGrüße"


async def test_a_named_pipe_or_a_folder_is_not_a_file(local):
    os.mkfifo(local.root / "pipe")
    for path in (f"{local.url}/pipe", local.url):
        assert (await run("read-file", local, path=path)).error.code == "NOT_A_FILE"


@pytest.mark.parametrize(
    ("slug", "config", "repeats"),
    [
        ("write-file", {"path": "out/${{ item.name }}"}, True),
        ("write-file", {"path": "out/a", "append": True}, False),
        ("write-file", {"path": "sftp://host/a"}, False),
        ("write-csv", {"path": "${{ vars.out }}/a"}, False),
        ("write-csv", {"path": "s3://bucket/a", "transactional": True}, True),
        ("copy-file", {"from": "s3://bucket/a", "to": "in/"}, True),
        ("copy-file", {"from": "a", "to": "s3://bucket/"}, False),
        ("move-file", {"from": "a", "to": "sftp://host/in/"}, False),
        ("move-file", {"from": "sftp://other/a", "to": "sftp://host/in/"}, False),
        ("move-file", {"from": "sftp://host/a", "to": "sftp://host/done/"}, True),
        ("move-file", {"from": "${{ vars.root }}/a", "to": "${{ vars.root }}/done/"}, True),
    ],
)
def test_uploads_and_appends_run_once(slug, config, repeats):
    assert Catalog().get(slug).repeats(config) is repeats
