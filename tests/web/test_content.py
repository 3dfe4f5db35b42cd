from base64 import b64encode

import pytest

from mulligan.web.answers import ProblemError
from mulligan.web.webhooks.content import MAX_FIELDS, body_of
from mulligan.web.webhooks.payload import payload_of

FORM = "application/x-www-form-urlencoded"
JSON = "application/json"


def part(options, data=b"v", head="", charset="", times=1):
    lines = f"--x\r\nContent-Disposition: form-data; {options}{head and chr(13) + chr(10)}{head}\r\n\r\n"
    content = (lines.encode("latin-1") + data + b"\r\n") * times + b"--x--\r\n"
    return content, f"multipart/form-data; boundary=x{charset and '; charset='}{charset}"


def file(name, kind="text/plain"):
    return {"a": {"filename": name, "contentType": kind, "base64": "dg=="}}


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ((b"\xef\xbb\xbfa=1", FORM), {"a": "1"}),
        ((b"a=%E9", f"{FORM}; charset=ISO-8859-1"), {"a": "é"}),
        (("é".encode("utf-16"), "text/plain; charset=utf-16"), "é"),
        ((b'{"a": [1], "a": [1]}', JSON), {"a": [1]}),
        (part('name="ö"', b"\xe9", charset="latin-1"), {"ö": "é"}),
        (part('name="=?utf-8?q?x?="'), {"=?utf-8?q?x?=": "v"}),
        (part('name="a;b=c"', times=2), {"a;b=c": ["v", "v"]}),
        (part('name="a"', b"1\n--x\n2"), {"a": "1\n--x\n2"}),
        (part("name=a", head="Content-Type: text/plain; name=b"), {"a": "v"}),
        (part("name=a", b"w6k=", "Content-Transfer-Encoding: base64"), {"a": "é"}),
        (part("name=a", b"=C3=A9", "Content-Transfer-Encoding: quoted-printable"), {"a": "é"}),
        (part(r'name="a"; filename="C:\scans\b.txt"'), file("b.txt")),
        (part('name="a"; filename="5%22 disk"'), file('5" disk')),
        (part(r'name="a"; filename="5\" disk"'), file('5" disk')),
        (part("name=a; filename=u; filename*=utf-8''%C3%BC"), file("ü")),
        (part("name=a; filename=b", head="Content-Type: message/rfc822"), file("b", "message/rfc822")),
        (
            part("name=a; filename=b", head="Content-Type: text/csv; charset=cp1252"),
            file("b", "text/csv; charset=cp1252"),
        ),
    ],
)
def test_a_body_arrives_as_it_was_meant(sent, expected):
    assert body_of(*sent) == expected


def as_file(name, kind, content):
    return {"filename": name, "contentType": kind, "base64": b64encode(content).decode()}


@pytest.mark.parametrize(
    ("content", "kind", "name"),
    [
        (b"%PDF-1.4\r\n", "application/pdf", "body.pdf"),
        (b"\x89PNG", "Image/PNG; charset=binary", "body.png"),
        (b"\xef\xbb\xbfa", "application/octet-stream", "body.bin"),
        (b"Subject: a\n\nb", "message/rfc822", "body.eml"),
        (b"\xff", "application/x-scale; v=2", "body"),
        (b"\xff", "", "body"),
    ],
)
def test_a_binary_body_is_a_file(content, kind, name):
    assert body_of(content, kind) == as_file(name, kind or "application/octet-stream", content)


@pytest.mark.parametrize("kind", ["", "text/csv", "image/svg+xml", "application/x-ndjson", "application/jwt"])
def test_a_body_of_text_stays_text(kind):
    assert body_of("é".encode(), kind) == "é"


def test_a_binary_body_takes_the_safe_name_that_its_request_states():
    headers = [(b"content-type", b"image/png"), (b"content-disposition", b'attachment; filename="../a.png"')]
    payload = payload_of({"query_string": b"", "headers": headers, "method": "POST"}, b"\x89", ())
    assert payload["body"] == as_file("a.png", "image/png", b"\x89")


@pytest.mark.parametrize(
    ("content", "kind", "name"),
    [
        (b"Subject: \xe9\n\nb\r\n", "message/rfc822", "a.eml"),
        (b"Subject: a\r\n\r\nb", "message/rfc822", "a.eml"),
        (b"--Y\r\n\r\n\xff\r\n--Y--", "multipart/mixed; boundary=Y", "a"),
        (b"\xff", "", "a.bin"),
    ],
)
def test_a_part_that_is_no_text_is_a_file_although_it_has_no_name(content, kind, name):
    sent = part("name=a", content, kind and f"Content-Type: {kind}")
    assert body_of(*sent) == {"a": as_file(name, kind or "application/octet-stream", content)}


@pytest.mark.parametrize(
    ("sent", "status", "cause"),
    [
        ((b'[{"qty": 1, "qty": true}]', JSON), 400, "two different values for 'qty'"),
        ((b"{}", f"{JSON} charset=utf-8"), 400, "must be one type"),
        ((b"{}", f"{JSON}, text/plain"), 400, "must be one type"),
        ((b"\0a", "text/plain; charset=utf-16"), 400, "utf-16be"),
        ((rb"a\n", "text/plain; charset=unicode_escape"), 415, "unknown"),
        ((b"00", "text/plain; charset=hex"), 415, "unknown"),
        ((b"--x--", "multipart/form-data"), 400, "boundary"),
        (part('name="ö"'), 400, "failed to decode"),
        (part("name=a[0]"), 400, "in quotes"),
        (part("name=a; filename=my file"), 400, "in quotes"),
        (part('filename="a"'), 400, "in quotes"),
        (part("name=a; filename*=utf-8''%FF"), 400, "filename"),
        (part("name=a", head="no header"), 400, "header"),
        ((b"\xff", "text/csv"), 400, "Name its charset"),
        ((b"\xff", FORM), 400, "send a file as application/octet-stream"),
        (part("name=a", b"!!a", "Content-Transfer-Encoding: base64"), 400, "not base64"),
        (part("name=a", head="Content-Transfer-Encoding: uuencode"), 415, "transfer encoding"),
        (part("name=a", times=MAX_FIELDS + 1), 413, "10,000"),
    ],
)
def test_a_body_that_could_be_misread_is_refused_with_the_cause(sent, status, cause):
    with pytest.raises(ProblemError, match=cause) as refusal:
        body_of(*sent)
    assert refusal.value.status == status


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"abc", "binary/octet-stream"),
        (b"\x01", "application/x-msgpack"),
        (b"\xef\xbb\xbfa\0", "application/x-own"),
        (b"\0\1", ""),
    ],
)
def test_a_binary_body_that_happens_to_be_utf8_is_a_file(content, kind):
    assert body_of(content, kind)["base64"] == b64encode(content).decode()
