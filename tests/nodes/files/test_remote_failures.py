import asyncio
import sys

import asyncssh
import pytest

from tests.support.http_server import HttpServer, Reply, closed_port
from tests.support.nodes import run_node
from tests.support.sftp_server import SftpServer


def failure(result):
    return result.error.kind, result.error.code, result.error.effect


async def test_a_login_in_the_location_and_known_hosts_suffice_and_no_output_holds_it(sftp, home, new_place):
    sftp.trust(home)
    folder = new_place("sftp")
    path = folder.put("a.txt", b"x")
    listing = await run_node("list-files", {"path": folder.url.replace(sftp.url, sftp.login_url)})
    assert listing.output["files"][0]["path"] == path
    to = f"{folder.url}/done/".replace(sftp.url, sftp.login_url)
    assert (await run_node("move-file", {"from": path, "to": to})).output[
        "path"
    ] == f"{folder.url}/done/a.txt"


async def test_a_password_from_a_secret_may_hold_any_character(tmp_path, home):
    with SftpServer(tmp_path / "root") as server:
        server.password = "p/a@s:s#w%41"
        server.trust(home)
        path = f"sftp://feed:${{{{ secrets.PASSWORD }}}}@127.0.0.1:{server.port}/~/${{{{ input }}}}"
        secrets = {"PASSWORD": server.password}
        result = await run_node("write-file", {"path": path, "content": "x"}, "a b%41#.txt", secrets=secrets)
    assert result.output["path"] == f"{server.url}/~/a b%41#.txt"
    assert (server.root / "a b%41#.txt").read_text() == "x"


async def test_a_key_logs_in_as_text_as_a_file_or_from_the_home_folder(sftp, home):
    sftp.trust(home)
    sftp.client_key.write_private_key(home / "key", "pkcs8-pem", passphrase="unlock")
    text = sftp.client_key.export_private_key().decode()
    path = f"sftp://127.0.0.1:{sftp.port}/"
    for access in ({"privateKey": text}, {"keyFile": "~/key", "passphrase": "unlock"}, {}):
        if not access:
            (home / ".ssh" / "id_ed25519").write_text(text)
        result = await run_node("list-files", {"path": path, "sftp": {"username": sftp.user, **access}})
        assert result.output["path"] == path
    locked = await run_node("list-files", {"path": path, "sftp": {"keyFile": "~/key"}})
    assert failure(locked) == ("config", "BAD_KEY", "none")


@pytest.mark.parametrize("known", [None, "ssh-ed25519", "ecdsa-sha2-nistp256"])
async def test_an_unknown_or_changed_host_key_is_a_config_failure(sftp, home, known):
    if known:
        other = asyncssh.generate_private_key(known).export_public_key().decode()
        (home / ".ssh").mkdir(parents=True)
        (home / ".ssh" / "known_hosts").write_text(f"[127.0.0.1]:{sftp.port} {other}")
    result = await run_node("write-file", {"path": f"{sftp.login_url}/untrusted", "content": "x"})
    assert failure(result) == ("config", "HOST_KEY_UNTRUSTED", "none")
    assert sftp.password not in result.error.message
    assert not (sftp.root / "untrusted").exists()


async def test_the_output_of_ssh_keyscan_serves_as_the_host_key(sftp):
    other = asyncssh.generate_private_key("ecdsa-sha2-nistp256").export_public_key().decode()
    host = f"[127.0.0.1]:{sftp.port}"
    scanned = f"# {host} SSH-2.0-OpenSSH_9.2\n{host} {other}{host} {sftp.host_key}\n"
    result = await run_node("list-files", {"path": sftp.url, "sftp": {**sftp.access, "hostKey": scanned}})
    assert result.output["path"] == f"{sftp.url}/"
    result = await run_node(
        "list-files", {"path": sftp.url, "sftp": {**sftp.access, "hostKey": "SHA256:abc"}}
    )
    assert "not a fingerprint" in result.error.message


async def test_a_folder_that_cannot_be_made_or_listed_is_not_called_missing(tmp_path):
    class Terse(asyncssh.SFTPServer):
        """Answers as OpenSSH does."""

        def mkdir(self, path, attrs):
            exists = self.map_path(path.rpartition(b"/")[0]) == self.map_path(b"")
            raise asyncssh.SFTPPermissionDenied("no") if exists else asyncssh.SFTPNoSuchFile("no")

        def stat(self, path):
            if path.startswith(b"/file/"):
                raise asyncssh.SFTPNoSuchFile("no")
            return super().stat(path)

    with SftpServer(tmp_path / "root", Terse) as server:
        (server.root / "file").write_text("x")
        denied, below_file, listed = [
            await run_node(slug, {"path": server.url + path, "sftp": server.access, **more})
            for slug, path, more in (
                ("write-file", "/a/b/c", {"content": "x"}),
                ("write-file", "/file/b/c", {"content": "x"}),
                ("list-files", "/file", {}),
            )
        ]
    assert failure(denied) == ("auth", "PERMISSION_DENIED", "none")
    assert failure(below_file) == failure(listed) == ("data", "NOT_A_FOLDER", "none")


async def test_a_refused_login_is_an_auth_failure(sftp):
    result = await run_node("list-files", {"path": sftp.url, "sftp": {**sftp.access, "password": "wrong"}})
    assert failure(result) == ("auth", "LOGIN_REFUSED", "none")


async def test_a_refused_connection_has_no_effect():
    port = closed_port()
    s3 = {"endpoint": f"http://127.0.0.1:{port}", "accessKeyId": "key", "secretAccessKey": "secret"}
    for path in (f"sftp://feed:word@127.0.0.1:{port}/a", "s3://bucket/a"):
        result = await run_node("write-file", {"path": path, "content": "x", "s3": s3})
        assert failure(result) == ("connection", "CONNECTION_FAILED", "none")


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (asyncssh.SFTPPermissionDenied, ("auth", "PERMISSION_DENIED", "none")),
        (asyncssh.SFTPFailure, ("server", "SFTP_FAILURE", "none")),
    ],
)
async def test_a_refused_upload_is_classified_and_leaves_nothing(tmp_path, error, expected):
    class Refusing(asyncssh.SFTPServer):
        def write(self, file, offset, data):
            raise error("not today")

    with SftpServer(tmp_path / "root", Refusing) as server:
        result = await run_node(
            "write-file", {"path": f"{server.url}/a", "content": "x", "sftp": server.access}
        )
    assert failure(result) == expected
    assert list(server.root.iterdir()) == []


async def test_a_connection_lost_during_the_rename_has_an_unknown_effect(tmp_path):
    class Dropping(asyncssh.SFTPServer):
        def rename(self, old, new):
            super().rename(old, new)
            self.connection.abort()

    with SftpServer(tmp_path / "root", Dropping) as server:
        result = await run_node(
            "write-file", {"path": f"{server.url}/a", "content": "x", "sftp": server.access}
        )
    assert failure(result) == ("connection", "CONNECTION_LOST", "unknown")


async def test_a_server_without_posix_rename_still_overwrites(tmp_path):
    class Plain(asyncssh.SFTPServer):
        def posix_rename(self, old, new):
            raise asyncssh.SFTPOpUnsupported("no")

    with SftpServer(tmp_path / "root", Plain) as server:
        for content in ("old", "new"):
            config = {"path": f"{server.url}/a", "content": content, "overwrite": True, "sftp": server.access}
            await run_node("write-file", config)
    assert [(path.name, path.read_text()) for path in server.root.iterdir()] == [("a", "new")]


@pytest.mark.parametrize("slug", ["copy-file", "read-csv"])
async def test_a_read_from_a_stalled_server_can_be_cancelled(tmp_path, local, slug):
    loop, stalled = asyncio.get_running_loop(), asyncio.Event()

    class Stalling(asyncssh.SFTPServer):
        async def read(self, file, offset, size):
            loop.call_soon_threadsafe(stalled.set)
            await asyncio.Event().wait()

    with SftpServer(tmp_path / "root", Stalling) as server:
        (server.root / "a").write_text("x")
        path = f"{server.url}/a"
        config = {"path": path} if slug == "read-csv" else {"from": path, "to": local.url}
        step = asyncio.create_task(run_node(slug, {**config, "sftp": server.access}))
        await stalled.wait()
        step.cancel()
        await asyncio.wait([step], timeout=20)
        assert step.cancelled()
    assert local.files() == {}


async def test_s3_without_credentials_fails_before_any_request(monkeypatch):
    with HttpServer() as server:
        endpoint = server.route("/", Reply(404)).rstrip("/")
        monkeypatch.setenv("AWS_METADATA_ENDPOINT", endpoint)
        result = await run_node("read-file", {"path": "s3://bucket/a", "s3": {"endpoint": endpoint}})
        assert failure(result) == ("config", "NO_CREDENTIALS", "none")
        assert server.requests("/latest/api/token") == server.requests("/bucket/a") == []


async def test_s3_takes_its_settings_from_the_environment(s3, new_place, monkeypatch):
    for name, value in s3[0].environment.items():
        monkeypatch.setenv(name, value)
    assert (await run_node("read-file", {"path": new_place("s3").put("a", b"x")})).output["content"] == "x"


async def test_a_missing_bucket_is_a_config_failure(new_place):
    result = await run_node("list-files", {"path": "s3://absent", **new_place("s3").access})
    assert failure(result) == ("config", "NO_SUCH_BUCKET", "none")


@pytest.mark.parametrize(
    ("status", "code", "kind", "effect"),
    [
        (403, "AccessDenied", "auth", "none"),
        (400, "ExpiredToken", "auth", "none"),
        (400, "RequestTimeout", "timeout", "none"),
        (500, "InternalError", "server", "unknown"),
        (503, "SlowDown", "rate-limit", "unknown"),
    ],
)
async def test_s3_errors_are_classified_and_not_retried_out_of_sight(status, code, kind, effect):
    head = Reply(200, b"x", {"ETag": '"1"', "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"})
    error = Reply(status, f"<Error><Code>{code}</Code><Message>Told you</Message></Error>".encode())
    with HttpServer() as server:
        url = server.route("/bucket/a", lambda request: head if request.method == "HEAD" else error)
        s3 = {"endpoint": url.removesuffix("/bucket/a"), "accessKeyId": "key", "secretAccessKey": "secret"}
        config = {"path": "s3://bucket/a", "content": "x", "overwrite": True, "s3": s3}
        result = await run_node("write-file", config)
        assert [request.method for request in server.requests("/bucket/a")].count("PUT") == 1
    assert (result.error.kind, result.error.status, result.error.effect) == (kind, status, effect)
    assert result.error.message == "s3://bucket/a: Told you"


async def test_an_expired_token_is_named_although_the_answer_to_a_head_has_no_body():
    with HttpServer() as server:
        expired = Reply(400, b"<Error><Code>ExpiredToken</Code><Message>Too old</Message></Error>")
        server.route("/bucket/a", expired)
        server.route("/bucket", expired)
        s3 = {"endpoint": server.url, "accessKeyId": "key", "secretAccessKey": "secret"}
        result = await run_node("write-file", {"path": "s3://bucket/a", "content": "x", "s3": s3})
    assert failure(result) == ("auth", "EXPIRED_TOKEN", "none")


@pytest.mark.parametrize(("extra", "library"), [("sftp", "asyncssh"), ("s3", "botocore.credentials")])
async def test_a_missing_extra_is_named(monkeypatch, extra, library):
    monkeypatch.setitem(sys.modules, library, None)
    for name in [name for name in sys.modules if name.startswith(f"mulligan.nodes.storage.{extra}")]:
        monkeypatch.delitem(sys.modules, name)
    result = await run_node("read-file", {"path": f"{extra}://127.0.0.1/a"})
    assert result.error.kind == "config"
    assert f"pip install '.[{extra}]'" in result.error.message


async def test_a_move_that_the_server_cannot_rename_is_a_copy_and_a_delete(tmp_path):
    class Volumes(asyncssh.SFTPServer):
        def rename(self, old, new):
            if old.rpartition(b"/")[0] != new.rpartition(b"/")[0]:
                raise asyncssh.SFTPFailure("Failure")
            super().rename(old, new)

    with SftpServer(tmp_path / "root", Volumes) as server:
        (server.root / "a").write_text("x")
        await run_node(
            "move-file", {"from": f"{server.url}/a", "to": f"{server.url}/done/", "sftp": server.access}
        )
    assert sorted(path.name for path in server.root.rglob("*")) == ["a", "done"]
    assert (server.root / "done" / "a").read_text() == "x"


async def test_a_file_that_grows_during_a_move_is_left_where_it_is(tmp_path, local):
    path = local.put("a", b"half")

    class Meanwhile(asyncssh.SFTPServer):
        def fsync(self, file):
            local.put("a", b"half and the rest")

    with SftpServer(tmp_path / "root", Meanwhile) as server:
        result = await run_node("move-file", {"from": path, "to": server.url, "sftp": server.access})
    assert failure(result) == ("data", "FILE_CHANGED", "none")
    assert (local.files(), list(server.root.iterdir())) == ({"a": b"half and the rest"}, [])
