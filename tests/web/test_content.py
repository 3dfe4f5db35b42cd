import pytest

from mulligan.web.answers import ProblemError
from mulligan.web.webhooks.content import MAX_FIELDS, body_of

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
        (part("name=a", b"\xff"), 400, "field 'a' is not utf-8"),
        (part("name=a", b"!!a", "Content-Transfer-Encoding: base64"), 400, "not base64"),
        (part("name=a", head="Content-Transfer-Encoding: uuencode"), 415, "transfer encoding"),
        (part("name=a", times=MAX_FIELDS + 1), 413, "10,000"),
    ],
)
def test_a_body_that_could_be_misread_is_refused_with_the_cause(sent, status, cause):
    with pytest.raises(ProblemError, match=cause) as refusal:
        body_of(*sent)
    assert refusal.value.status == status
