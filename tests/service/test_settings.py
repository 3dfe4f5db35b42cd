from dataclasses import fields
from pathlib import Path

import pytest

from mulligan.client import Settings
from mulligan.core.errors import RefusedError

KAFKA = {"KAFKA": "broker:9092", "DATABASE": "postgresql://ada:hunter22@db/orders", "PAYLOADS": "/payloads"}


def read(**variables):
    return Settings.from_environment({f"MULLIGAN_{name}": value for name, value in variables.items()})


def test_with_nothing_or_only_empty_variables_the_store_is_embedded_in_this_folder():
    assert read() == read(KAFKA="", DATABASE=" ", HOME="")
    assert (read().embedded, read().home) == (True, Path.cwd() / ".mulligan")


def test_tokens_have_names_and_roles_and_no_secret_is_in_the_repr():
    settings = read(
        **KAFKA,
        KAFKA_PASSWORD="hunter22",
        TOKEN="hunter22a",
        TOKENS="bo:viewer:hunter22:b, cy:operator:hunter22c",
    )
    assert [(token.name, token.role, token.secret) for token in settings.tokens] == [
        ("operator", "operator", "hunter22a"),
        ("bo", "viewer", "hunter22:b"),
        ("cy", "operator", "hunter22c"),
    ]
    assert "hunter22" not in repr(settings)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"KAFKA": "broker:9092"}, "MULLIGAN_DATABASE is not"),
        ({"DATABASE": KAFKA["DATABASE"]}, "MULLIGAN_KAFKA is not"),
        (KAFKA | {"PAYLOADS": ""}, "MULLIGAN_PAYLOADS must be set"),
        (KAFKA | {"DATABASE": "ada:hunter22@db"}, "must be a URL"),
        (KAFKA | {"KAFKA": "ada:hunter22@broker:9092"}, "MULLIGAN_KAFKA_PASSWORD"),
        ({"NAMESPACE": "my shop"}, "MULLIGAN_NAMESPACE"),
        ({"PARTITIONS": "0"}, "MULLIGAN_PARTITIONS"),
        ({"KAFKA_TLS": "ture"}, "true or false"),
        ({"SECRETS_FOLDER": "no-such-folder"}, "not a folder"),
        ({"TOKENS": "bo:hunter22:viewer"}, "Entry 1 of MULLIGAN_TOKENS"),
        ({"TOKEN": "hunter22", "TOKENS": "bo:viewer:hunter22"}, "same token twice"),
        ({"TOKEN": "hunter22 é"}, "only ASCII"),
    ],
)
def test_a_bad_setting_is_named_and_no_password_with_it(variables, cause):
    with pytest.raises(RefusedError, match=cause) as caught:
        read(**variables)
    assert "hunter22" not in str(caught.value)


def test_every_setting_is_documented(pytestconfig):
    page = (pytestconfig.rootpath / "docs/reference/settings.md").read_text(encoding="utf-8")
    assert [each.name for each in fields(Settings) if f"`MULLIGAN_{each.name.upper()}`" not in page] == []
