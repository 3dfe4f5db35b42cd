from contextlib import contextmanager

import pytest

from mulligan.core.errors import RefusedError


def node(id, slug, config=None, **rest):
    return {"id": id, "nodeSlug": slug, "config": config or {}, **rest}


def echo(value="${{ input }}", id="echo"):
    return node(id, "set", {"value": value})


def post(url, body="${{ input }}", id="push", **rest):
    return node(id, "http-request", {"method": "POST", "url": url, "body": body}, **rest)


def each(**config):
    return node("each", "for-each", {"items": "${{ input }}", **config})


async def finished(client, *arguments, **options):
    return await client.runs.wait((await client.runs.start(*arguments, **options))["id"])


@contextmanager
def refused(code, match=None):
    with pytest.raises(RefusedError, match=match) as caught:
        yield
    assert caught.value.code == code, caught.value
