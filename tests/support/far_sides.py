"""Fixtures for tests of the nodes that talk to other systems."""

import asyncio
import ssl

import pytest
import trustme

from tests.support.http_server import HttpServer


@pytest.fixture
def server():
    with HttpServer() as running:
        yield running


@pytest.fixture
def other():
    """A second origin."""
    with HttpServer() as running:
        yield running


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context for 127.0.0.1, whose authority is trusted until SSL_CERT_FILE is unset."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


def verdict(result):
    return result.error.kind, result.error.code, result.error.effect


async def happens(event):
    return await asyncio.to_thread(event.wait, 20)


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
