import asyncio
import os
import random
import time

import pytest

from mulligan.nodes.interface import NodeError
from mulligan.nodes.storage import local as local_module
from mulligan.nodes.storage import s3 as s3_module
from mulligan.nodes.storage.access import Access
from mulligan.nodes.storage.storage import Storage, Target, Writer, read_file, write_file

MEGABYTE = random.Random(1).randbytes(1024 * 1024)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(s3_module, "_PART_BYTES", 5 * len(MEGABYTE))


async def megabytes(count, then=None):
    for _ in range(count):
        yield MEGABYTE
    if then:
        await then()


def access(place):
    return Access.model_validate(place.access)


async def test_a_large_file_streams_both_ways(place):
    written = await write_file(f"{place.url}/large", megabytes(11), access(place))
    async with read_file(written.path, access(place)) as source:
        chunks = [chunk async for chunk in source.chunks]
    assert source.size == written.size == 11 * len(MEGABYTE)
    assert len(chunks) > 3
    assert b"".join(chunks) == MEGABYTE * 11
    assert list(place.files()) == ["large"]


@pytest.mark.parametrize("kind", ["local", "sftp"])
async def test_a_file_that_is_written_anew_during_a_read_is_not_passed_off_as_whole(new_place, kind):
    place = new_place(kind)
    async with read_file(place.put("a", MEGABYTE * 3), access(place)) as source:
        await anext(source.chunks)
        place.put("a", b"tomorrow's first line")
        with pytest.raises(NodeError, match="written anew"):
            await anext(source.chunks)


async def test_a_failing_source_leaves_the_old_file_and_its_error_unchanged(place):
    async def fail():
        raise ConnectionResetError("the download broke")

    with pytest.raises(ConnectionResetError, match="the download broke"):
        await write_file(place.put("a", b"old"), megabytes(9, fail), access(place), overwrite=True)
    assert place.files() == {"a": b"old"}


async def test_a_cancelled_write_leaves_nothing(place):
    stalled = asyncio.Event()

    async def stall():
        stalled.set()
        await asyncio.Event().wait()

    writing = asyncio.create_task(write_file(f"{place.url}/a", megabytes(9, stall), access(place)))
    await stalled.wait()
    assert "a" not in place.files()
    assert place.files() != {}
    writing.cancel()
    with pytest.raises(asyncio.CancelledError):
        await writing
    assert place.files() == {}


@pytest.mark.parametrize("size", [1, 6])
async def test_a_file_that_arrives_during_a_write_is_not_replaced(place, size):
    async def arrive():
        place.put("a", b"theirs")

    with pytest.raises(NodeError, match="already exists"):
        await write_file(f"{place.url}/a", megabytes(size, arrive), access(place))
    assert place.files() == {"a": b"theirs"}


@pytest.mark.parametrize("overwrite", [False, True])
async def test_an_object_too_large_for_one_copy_is_copied_in_parts(new_place, monkeypatch, overwrite):
    monkeypatch.setattr(s3_module, "_COPY_LIMIT_BYTES", 5 * len(MEGABYTE))
    monkeypatch.setattr(s3_module, "_COPY_PART_BYTES", 5 * len(MEGABYTE))
    bucket = new_place("s3")
    await write_file(f"{bucket.url}/a", megabytes(6), access(bucket), overwrite)
    assert bucket.files() == {"a": MEGABYTE * 6}


async def test_without_renameat2_a_taken_name_is_still_refused(local, monkeypatch):
    monkeypatch.setattr(local_module, "_renameat2", None)
    local.put("a", b"old")
    await write_file(f"{local.url}/", megabytes(1), name="a")
    assert local.files() == {"a": b"old", "a-1": MEGABYTE}


async def test_a_write_syncs_the_content_before_it_has_its_name_and_the_folder_after(local, monkeypatch):
    synced, fsync = [], os.fsync

    def noting(descriptor):
        synced.append((os.fstat(descriptor).st_ino, (local.root / "a").exists()))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noting)
    await write_file(f"{local.url}/a", megabytes(1))
    assert synced == [((local.root / "a").stat().st_ino, False), (local.root.stat().st_ino, True)]


async def test_drafts_of_lost_attempts_are_swept_and_others_kept(local):
    local.put(".mulligan-mine.1.part", b"half")
    local.put(".mulligan-busy.1.part", b"half")
    for name in (".mulligan-crashed.1.part", ".mulligan-waiting.staged"):
        os.utime(local.put(name, b"old"), (time.time() - 86400,) * 2)
    async with Storage(writer=Writer("mine", attempt=2)) as storage:
        await storage.write(Target(storage.locate(f"{local.url}/a")), megabytes(1))
    assert sorted(local.files()) == [".mulligan-busy.1.part", ".mulligan-waiting.staged", "a"]
