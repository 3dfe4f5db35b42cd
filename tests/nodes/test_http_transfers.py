import asyncio
import email
import email.policy
import gzip
import hashlib
import threading
import tracemalloc

from tests.support.command import eventually
from tests.support.far_sides import cancel, verdict
from tests.support.http_server import Reply
from tests.support.nodes import NodeBench, run_node
from tests.support.s3_server import s3_server

MEGABYTE = 2**20


def parts(received):
    head = f"Content-Type: {received.headers['Content-Type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + received.body, policy=email.policy.HTTP)
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_payload(decode=True),
        )
        for part in message.iter_parts()
    ]


async def test_a_form_is_url_encoded(server):
    form = {"name": "a&b ü", "tag": [1, 2], "on": True, "none": None}
    await run_node("http-request", {"method": "POST", "url": server.route("/a"), "form": form})
    [received] = server.requests()
    assert received.body == b"name=a%26b+%C3%BC&tag=1&tag=2&on=true"
    assert received.headers["Content-Type"] == "application/x-www-form-urlencoded"


async def test_a_form_with_a_file_is_multipart_and_names_cannot_break_out(server, tmp_path):
    (path := tmp_path / "a.bin").write_bytes(b"\x00\r\n\xff")
    files = {"data": {"path": str(path), "filename": 'x".bin'}}
    config = {"method": "POST", "url": server.route("/a"), "form": {"kind": "ü", "a\r\nb": "1"}}
    config |= {"files": files, "file": str(path)}
    await run_node("http-request", config | {"headers": {"Content-Type": "multipart/form-data"}})
    assert parts(server.requests()[0]) == [
        ("kind", None, "ü".encode()),
        ("a%0D%0Ab", None, b"1"),
        ("data", "x%22.bin", b"\x00\r\n\xff"),
        ("file", "a.bin", b"\x00\r\n\xff"),
    ]


async def test_data_cannot_turn_a_form_field_into_an_upload(server, tmp_path):
    (path := tmp_path / "private.txt").write_text("private")
    for form in ("${{ input }}", {"note": "${{ input.note }}"}):
        config = {"method": "POST", "url": server.route("/a"), "form": form}
        result = await run_node("http-request", config, {"note": {"path": str(path)}})
        assert result.error.effect == "none"
    assert not server.requests()


async def test_a_missing_file_sends_nothing(server, tmp_path):
    config = {"method": "POST", "url": server.route("/a"), "file": str(tmp_path / "absent.csv")}
    error = (await run_node("http-request", config)).error
    assert (error.kind, error.effect, server.requests()) == ("data", "none", [])


async def test_a_download_after_a_crash_clears_the_draft_and_makes_no_second_copy(server, tmp_path):
    drafts = []

    def body():
        yield b"whole"
        drafts.extend(eventually(lambda: list(tmp_path.glob("*.part"))))

    config = {
        "url": server.route("/a.txt", Reply(body=body()), Reply(body="whole")),
        "saveTo": f"{tmp_path}/",
    }
    await run_node("http-request", config)
    drafts[0].write_text("half")

    await run_node("http-request", config, attempt=2, in_doubt=True)

    assert [path.name for path in tmp_path.iterdir()] == ["a.txt"]


async def test_large_files_go_down_and_up_in_constant_memory(server, tmp_path):
    block, path = bytes(range(256)) * 4096, str(tmp_path / "new" / "big.bin")
    server.route("GET /a", Reply(body=(block for _ in range(100))))
    url = server.route("PUT /a")
    async with NodeBench() as bench:
        await bench.run("http-request", {"url": server.route("/warm")})
        tracemalloc.start()
        saved = await bench.run("http-request", {"url": url, "saveTo": path})
        await bench.run("http-request", {"method": "PUT", "url": url, "file": path})
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert saved.output["body"] == {"path": path, "size": 100 * MEGABYTE}
    upload = server.requests()[-1]
    assert upload.headers["Content-Length"] == str(100 * MEGABYTE)
    assert upload.sha256 == hashlib.sha256(block * 100).hexdigest()
    assert peak_bytes < 60 * MEGABYTE  # of which the server's ledger keeps 16, twice


async def test_a_transfer_goes_to_and_from_s3(server, monkeypatch):
    s3 = s3_server()
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    path = f"s3://{s3.bucket()}/feed.csv"
    await run_node("http-request", {"url": server.route("/a", Reply(body="a;b")), "saveTo": path})
    await run_node("http-request", {"method": "POST", "url": server.route("/b"), "file": path})
    [upload] = server.requests("/b")
    assert (upload.body, upload.headers["Content-Type"]) == (b"a;b", "text/csv")


async def test_a_download_into_a_folder_is_decompressed_and_replaces_nothing(server, tmp_path):
    url = server.route("/feed.csv", Reply(body=gzip.compress(b"new"), headers={"Content-Encoding": "gzip"}))
    (tmp_path / "feed.csv").write_text("old")
    await run_node("http-request", {"url": url, "saveTo": f"{tmp_path}/"})
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["new", "old"]


async def test_a_download_that_fails_leaves_the_old_file_alone(server, tmp_path):
    (path := tmp_path / "feed.csv").write_text("old")
    cut = Reply(body=b"half", headers={"Content-Length": "100"}, close=True)
    config = {"url": server.route("/a", cut, Reply(500), Reply(404, "gone"), Reply(body="new"))}
    config |= {"saveTo": str(path), "acceptStatus": [404]}
    assert verdict(await run_node("http-request", config)) == ("connection", "CONNECTION_LOST", "unknown")
    assert (await run_node("http-request", config)).error.status == 500
    assert (await run_node("http-request", config)).output["body"] == "gone"
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    await run_node("http-request", config)
    assert path.read_text() == "new"


async def test_a_post_whose_answer_cannot_be_saved_has_an_unknown_effect(server, tmp_path):
    (path := tmp_path / "label.pdf").write_text("old")
    config = {"method": "POST", "url": server.route("/a"), "saveTo": str(path), "overwrite": False}
    assert (await run_node("http-request", config)).error.effect == "unknown"
    assert path.read_text() == "old"


async def test_a_cancelled_download_leaves_no_file(server, tmp_path):
    def trickle():
        while not threading.Event().wait(0.01):
            yield bytes(65536)

    config = {"url": server.route("/a", Reply(body=trickle())), "saveTo": str(tmp_path / "feed.csv")}
    attempt = asyncio.create_task(run_node("http-request", config))
    while not any(tmp_path.iterdir()):
        assert not attempt.done()
        await asyncio.sleep(0.01)
    await cancel(attempt)
    assert not any(tmp_path.iterdir())
