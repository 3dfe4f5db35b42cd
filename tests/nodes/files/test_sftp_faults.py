"""SFTP servers as they are reported to behave, and the same faults on this machine."""

import asyncio
import errno
import os
import stat
import threading

import asyncssh
import pytest

from mulligan.nodes.storage import local as local_module
from tests.support.nodes import run_node
from tests.support.sftp_server import SftpServer

AGAIN = {"attempt": 2, "in_doubt": True}


def failure(result):
    return result.error.kind, result.error.code, result.error.effect


def files(server):
    return {path.name: path.read_text() for path in server.root.iterdir() if path.is_file()}


def write(server, content, fields=None, **config):
    config = {"path": f"{server.url}/a", "content": content, "sftp": server.access, **config}
    return run_node("write-file", config, **(fields or {}))


class IgnoringAppend(asyncssh.SFTPServer):
    def open(self, path, flags, attrs):
        return super().open(path, flags & ~asyncssh.FXF_APPEND, attrs)


class Plain(asyncssh.SFTPServer):
    def posix_rename(self, old, new):
        raise asyncssh.SFTPOpUnsupported("no")


@pytest.mark.parametrize("handler", [IgnoringAppend, asyncssh.SFTPServer])
async def test_an_append_goes_to_the_end_whether_or_not_the_server_heeds_the_flag(tmp_path, handler):
    long = "".join(f"{number}\n" for number in range(800_000))
    with SftpServer(tmp_path / "root", handler) as server:
        (server.root / "a").write_text("first\n")
        assert (await write(server, long, append=True)).output["size"] == len(long) + 6
        await asyncio.gather(*(write(server, letter, append=True) for letter in "abcdef"))
    text = files(server)["a"]
    assert text[:-6] == f"first\n{long}"
    assert sorted(text[-6:]) == list("abcdef")


@pytest.mark.parametrize("fault", ["empties", "writes at the start"])
async def test_an_append_that_the_server_spoils_is_no_success(tmp_path, fault):
    class Spoiling(IgnoringAppend):
        def open(self, path, flags, attrs):
            return super().open(path, flags | (asyncssh.FXF_TRUNC if fault == "empties" else 0), attrs)

        def write(self, file, offset, data):
            return super().write(file, 0, data)

    with SftpServer(tmp_path / "root", Spoiling) as server:
        (server.root / "a").write_text("first\n")
        assert failure(await write(server, "x", append=True)) == ("config", "UNSUPPORTED", "unknown")


@pytest.mark.parametrize("refusal", [asyncssh.SFTPPermissionDenied, asyncssh.SFTPFailure])
async def test_a_replace_succeeds_where_the_old_file_may_not_be_deleted(tmp_path, refusal):
    class Keeping(Plain):
        def remove(self, path):
            raise refusal("no")

    with SftpServer(tmp_path / "root", Keeping) as server:
        for content in ("1", "2", "3"):
            assert (await write(server, content, overwrite=True)).output["size"] == 1
    assert files(server)["a"] == "3"


def cutting(number, done):
    """A server without posix-rename that drops the connection at one rename, before or after doing it."""
    renames = []

    class Cutting(Plain):
        def rename(self, old, new):
            renames.append(new)
            if len(renames) != number or done:
                super().rename(old, new)
            if len(renames) == number:
                self.connection.abort()

    return Cutting


@pytest.mark.parametrize(
    ("number", "done", "left"), [(1, False, "old"), (1, True, "old"), (2, False, "old"), (2, True, "new")]
)
async def test_a_replace_that_is_cut_leaves_the_old_file_or_the_new(tmp_path, number, done, left):
    with SftpServer(tmp_path / "root", cutting(number, done)) as server:
        (server.root / "a").write_text("old")
        result = await write(server, "new", overwrite=True)
    assert files(server) == {"a": left}
    assert failure(result) == ("connection", "CONNECTION_LOST", "unknown")


@pytest.mark.parametrize("transactional", [False, True])
async def test_a_move_that_is_cut_leaves_both_files_their_names(tmp_path, transactional):
    with SftpServer(tmp_path / "root", cutting(1, True)) as server:
        (server.root / "a").write_text("old")
        (server.root / "b").write_text("new")
        config = {"from": f"{server.url}/b", "to": f"{server.url}/a", "sftp": server.access}
        result = await run_node("move-file", {**config, "overwrite": True, "transactional": transactional})
    assert files(server) == {"a": "old", "b": "new"}
    assert result.error.effect == "unknown"


async def test_a_replace_that_cannot_be_mended_names_the_old_file_and_the_next_attempt_ends_it(tmp_path):
    class Failing(Plain):
        broken = True

        def rename(self, old, new):
            if new == b"/a" and Failing.broken:
                raise asyncssh.SFTPFailure("Failure")
            super().rename(old, new)

    with SftpServer(tmp_path / "root", Failing) as server:
        (server.root / "a").write_text("old")
        result = await write(server, "new", overwrite=True)
        [(name, content)] = files(server).items()
        assert (content, result.error.effect) == ("old", "unknown")
        assert name in result.error.message
        assert name.endswith(".a.old")
        await write(server, "other", AGAIN, overwrite=True, path=f"{server.url}/b")  # a corrected path
        assert files(server) == {name: "old", "b": "other"}
        Failing.broken = False
        await write(server, "new", AGAIN, overwrite=True)
    assert files(server) == {"a": "new", "b": "other"}


async def test_a_replace_on_a_slow_server_ends_although_it_is_cancelled_twice(tmp_path):
    begun, go_on = threading.Event(), threading.Event()

    class Slow(Plain):
        async def rename(self, old, new):
            super().rename(old, new)
            begun.set()
            await asyncio.to_thread(go_on.wait, 30)

    with SftpServer(tmp_path / "root", Slow) as server:
        (server.root / "a").write_text("old")
        step = asyncio.create_task(write(server, "new", overwrite=True))
        await asyncio.to_thread(begun.wait, 30)
        for _ in range(2):
            step.cancel()
            await asyncio.sleep(0.05)
        go_on.set()
        await asyncio.wait([step])
    assert step.cancelled()
    assert files(server) == {"a": "new"}


@pytest.mark.parametrize("handler", [Plain, asyncssh.SFTPServer])
async def test_a_replaced_file_passes_on_its_permissions_whatever_the_servers_umask(tmp_path, handler):
    with SftpServer(tmp_path / "root", handler) as server:
        (server.root / "a").write_text("old")
        (server.root / "a").chmod(0o666)
        await write(server, "new", overwrite=True)
    assert (files(server), stat.S_IMODE((server.root / "a").stat().st_mode)) == ({"a": "new"}, 0o666)


async def test_a_replace_succeeds_where_permissions_may_not_be_set(tmp_path):
    class Fixed(asyncssh.SFTPServer):
        def fsetstat(self, file, attrs):
            raise asyncssh.SFTPPermissionDenied("no")

    with SftpServer(tmp_path / "root", Fixed) as server:
        (server.root / "a").write_text("old")
        await write(server, "new", overwrite=True)
    assert files(server) == {"a": "new"}


@pytest.mark.parametrize(
    ("slug", "config", "place"),
    [
        ("list-files", {"path": ""}, "files[0].path"),
        ("read-file", {"path": "/a"}, "path"),
        ("read-csv", {"path": "/a"}, "path"),
        ("write-file", {"path": "/b", "content": "sku"}, "path"),
        ("move-file", {"from": "/a", "to": "/done/"}, "path"),
    ],
)
async def test_a_path_that_was_written_with_dots_serves_the_next_step(tmp_path, slug, config, place):
    with SftpServer(tmp_path / "root") as server:
        (server.root / "data/in").mkdir(parents=True)
        (server.root / "data/a").write_text("sku")
        paths = {key: f"{server.url}/data/in/..{end}" for key, end in config.items() if key != "content"}
        first = await run_node(slug, {**config, **paths, "sftp": server.access})
        reuse = {"path": f"${{{{ input.{place} }}}}", "sftp": server.access}
        assert (await run_node("read-file", reuse, first.outcome.output)).output["content"] == "sku"


async def test_a_local_source_that_is_replaced_after_its_copy_is_kept(tmp_path, local):
    path = local.put("a", b"one")

    class Meanwhile(asyncssh.SFTPServer):
        def rename(self, old, new):
            super().rename(old, new)
            times = os.stat(path)
            os.utime(local.put("next", b"two"), ns=(times.st_atime_ns, times.st_mtime_ns))
            os.replace(local.root / "next", path)

    with SftpServer(tmp_path / "root", Meanwhile) as server:
        result = await run_node("move-file", {"from": path, "to": server.url, "sftp": server.access})
    assert (local.files(), files(server)) == ({"a": b"two"}, {"a": "one"})
    assert failure(result) == ("data", "FILE_CHANGED", "unknown")


async def test_a_source_that_is_written_again_within_a_second_is_kept(tmp_path, local):
    class Meanwhile(asyncssh.SFTPServer):
        def close(self, file):
            super().close(file)
            times = os.stat(path := server.root / "a")
            path.write_text("two")
            os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))

    with SftpServer(tmp_path / "root", Meanwhile) as server:
        (server.root / "a").write_text("one")
        result = await run_node(
            "move-file", {"from": f"{server.url}/a", "to": local.url, "sftp": server.access}
        )
    assert (files(server), local.files()) == ({"a": "two"}, {"a": b"one"})
    assert failure(result) == ("data", "FILE_CHANGED", "unknown")


async def test_a_source_that_the_server_ends_early_is_kept(tmp_path, local):
    class Short(asyncssh.SFTPServer):
        def read(self, file, offset, size):
            return b""

    with SftpServer(tmp_path / "root", Short) as server:
        (server.root / "a").write_text("whole")
        result = await run_node(
            "move-file", {"from": f"{server.url}/a", "to": local.url, "sftp": server.access}
        )
    assert (files(server), local.files()) == ({"a": "whole"}, {})
    assert result.error.effect == "none"


@pytest.mark.parametrize(
    ("slug", "config"),
    [
        ("write-file", {"content": "x", "overwrite": True}),
        ("write-file", {"content": "x", "append": True}),
        ("delete-file", {}),
    ],
)
async def test_a_local_change_whose_folder_cannot_be_synced_has_an_unknown_effect(
    local, monkeypatch, slug, config
):
    def full(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.ENOSPC, "No space left on device")

    path = local.put("a", b"old")
    monkeypatch.setattr(os, "fsync", full)
    result = await run_node(slug, {"path": path, **config})
    assert local.files() != {"a": b"old"}
    assert failure(result) == ("server", "NO_SPACE", "unknown")


async def test_a_local_move_that_made_its_link_has_an_unknown_effect(local, monkeypatch):
    def denied(path):
        raise OSError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(local_module, "_renameat2", None)
    monkeypatch.setattr(os, "unlink", denied)
    result = await run_node("move-file", {"from": local.put("a", b"x"), "to": f"{local.url}/b"})
    assert local.files() == {"a": b"x", "b": b"x"}
    assert failure(result) == ("auth", "PERMISSION_DENIED", "unknown")
