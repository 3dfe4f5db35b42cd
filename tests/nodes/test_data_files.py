"""A file that is data, as a webhook brings it, in each node that takes one."""

import json
from base64 import b64encode

import pytest

from mulligan.client.testing import run_workflow
from tests.support.far_sides import verdict
from tests.support.http_server import form_parts
from tests.support.nodes import run_node
from tests.support.smtp_server import SmtpServer

BYTES = b"\xef\xbb\xbfa\nb\r\n.\r" + bytes(range(256))
INPUT = "${{ input }}"


def file(name="scan.pdf", kind="application/pdf", content=BYTES):
    return {"filename": name, "contentType": kind, "base64": b64encode(content).decode()}


async def post(server, data, **config):
    return await run_node("http-request", {"method": "POST", "url": server.route("/a"), **config}, data)


async def mail(data, **config):
    with SmtpServer() as server:
        addresses = {"smtp": server.url, "from": "a@shop.test", "to": "b@shop.test"}
        result = await run_node("send-email", addresses | config, data)
    return result, [part for each in server.mails for part in each.message.iter_attachments()]


async def test_a_file_is_written_and_appended_as_its_bytes_whatever_the_encoding(tmp_path):
    config = {"path": str(path := tmp_path / "a"), "content": INPUT, "encoding": "utf-8-sig"}
    await run_node("write-file", config, file())
    await run_node("write-file", config | {"append": True}, file())
    assert path.read_bytes() == BYTES * 2


async def test_in_a_folder_a_file_keeps_a_safe_name_and_replaces_nothing(tmp_path):
    for name in ("scan.pdf", "../../scan.pdf", ".."):
        await run_node("write-file", {"path": f"{tmp_path}/in/", "content": INPUT}, file(name))
    assert {path.name for path in (tmp_path / "in").iterdir()} == {"scan.pdf", "scan-1.pdf", "file"}


async def test_data_that_only_resembles_a_file_is_written_as_json(tmp_path):
    for data in (file() | {"size": 1}, file() | {"base64": None}, [file()]):
        config = {"path": str(path := tmp_path / "a"), "content": INPUT, "overwrite": True}
        await run_node("write-file", config, data)
        assert json.loads(path.read_text()) == data


@pytest.mark.parametrize(
    ("kind", "header", "sent"),
    [
        ("application/pdf", None, "application/pdf"),
        ("application/pdf", "image/png", "image/png"),
        ("application/json", "application/json", "application/json"),
        ("a/b\r\nX-Admin: 1", None, "application/octet-stream"),
    ],
)
async def test_a_file_is_a_requests_body(server, kind, header, sent):
    await post(server, file(kind=kind), body=INPUT, headers={"Content-Type": header})
    [received] = server.requests()
    assert (received.body, received.headers["Content-Type"]) == (BYTES, sent)


async def test_under_a_json_label_a_files_fields_are_sent(server):
    await post(server, file(), body=INPUT, headers={"Content-Type": "application/json"})
    assert server.requests()[0].json() == file()


@pytest.mark.parametrize(
    "config", [{"form": INPUT}, {"body": INPUT, "headers": {"Content-Type": "multipart/form-data"}}]
)
async def test_a_whole_form_is_sent_on_with_its_files(server, config):
    form = {
        "note": "ü",
        "scans": [file(), file('a"\r\nb.eml', "message/rfc822")],
        "none": file("", content=b""),
    }
    await post(server, form, **config)
    assert form_parts(server.requests()[0]) == [
        ("note", None, None, "ü".encode()),
        ("scans", "scan.pdf", "application/pdf", BYTES),
        ("scans", 'a"b.eml', "message/rfc822", BYTES),
        ("none", "", "application/pdf", b""),
    ]


async def test_files_are_attached_as_their_bytes():
    files = [
        file("März.csv", "text/csv; charset=cp1252"),
        None,
        file("", content=b""),
        file("../a.eml", "message/rfc822"),
        file("=?utf-8?q?=0ABcc:_x?=", "multipart/mixed; boundary=x"),
    ]
    _, parts = await mail(files, attachData=INPUT)
    assert [part.get_payload(decode=True) for part in parts] == [BYTES] * 3
    assert [(part.get_filename(), part.get_content_type(), part.get_content_charset()) for part in parts] == [
        ("März.csv", "text/csv", "cp1252"),
        ("a.eml", "application/octet-stream", None),
        ("=_utf-8?q?=0ABcc:_x?=", "application/octet-stream", None),
    ]


async def test_a_path_in_a_files_place_never_sends_that_file(server, tmp_path):
    (path := tmp_path / "private").write_text("private")
    result, parts = await mail(str(path), attachData=INPUT)
    assert (verdict(result), parts) == (("data", "BAD_CONFIG", "none"), [])
    await post(server, str(path), form={"scan": INPUT})
    assert server.requests()[0].form() == {"scan": str(path)}


async def test_a_file_in_a_paths_place_is_told_where_it_belongs(server):
    for config in ({"file": INPUT}, {"files": {"a": INPUT}}, {"files": "${{ {'a': input} }}"}):
        assert "`form`" in (await post(server, file(), **config)).error.message
    for attachments in (INPUT, [INPUT], "${{ [input] }}"):
        assert "`attachData`" in (await mail(file(), attachments=attachments))[0].error.message


async def test_a_damaged_file_has_no_effect_anywhere(server, tmp_path):
    damaged = file() | {"base64": "AAAA[secret]AAAA"}
    results = [
        await run_node("write-file", {"path": str(tmp_path / "a"), "content": INPUT}, damaged),
        await post(server, damaged, body=INPUT),
        await post(server, damaged, form={"a": INPUT}),
        (await mail(damaged, attachData=INPUT))[0],
    ]
    assert list(map(verdict, results)) == [("data", "BAD_FILE", "none")] * 4
    assert (server.requests(), list(tmp_path.iterdir())) == ([], [])


async def test_a_file_with_a_secret_in_it_passes_through_other_steps_whole(server):
    content = b"\xff" + b"a-long-api-secret" + BYTES
    url = server.route("/a")
    workflow = f"""
name: relay
nodes:
  - {{id: pick, nodeSlug: set, config: {{value: "${{{{ input.body }}}}"}}}}
  - {{id: send, nodeSlug: http-request, config: {{method: PUT, url: "{url}", body: "{INPUT}"}}}}
edges: [{{from: pick, to: send}}]
"""
    result = await run_workflow(workflow, {"body": file(content=content)}, secrets={"K": "a-long-api-secret"})
    assert server.requests()[0].body == content
    assert "[secret]" in result.attempts("send")[0]["config"]["body"]["base64"]
