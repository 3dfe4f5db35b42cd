"""A real browser on a real `serve`. Whatever a page logs, or asks of another site, fails its test."""

import secrets
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.command import PATIENCE_SECONDS, Mulligan
from tests.support.installations import kafka_settings
from tests.web.console.calls import Person

OPERATOR, COLLEAGUE, VIEWER = (secrets.token_hex(12) for _ in range(3))
_OPERATORS = f"night-shift:operator:{OPERATOR},day-shift:operator:{COLLEAGUE}"
TOKENS = {"MULLIGAN_TOKENS": f"{_OPERATORS},auditor:viewer:{VIEWER}"}
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

embedded_only = pytest.mark.parametrize("back_end", ["embedded"])


# Not for the session: while Playwright is open, its event loop keeps async tests from running.
@pytest.fixture(scope="package")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    assert executable, "Chromium is not on the PATH; `python -m scripts.browser` installs it"
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=_QUIET) as opened,
    ):
        yield opened


@pytest.fixture(scope="package")
def embedded_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    with Mulligan(folder, MULLIGAN_HOME=str(folder / "home"), **TOKENS) as command:
        yield command.settings, command.serve().url


@pytest.fixture(scope="package")
def kafka_site(services, tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    with Mulligan(folder, **kafka_settings(services, folder), **TOKENS) as command:
        yield command.settings, command.serve().url


@pytest.fixture
def site(back_end, request, tmp_path):
    """The command line, with the `url` of a `serve` that the tests share."""
    settings, url = request.getfixturevalue(f"{back_end}_site")
    with Mulligan(tmp_path, **settings) as command:
        command.url = url
        yield command


def _signed_in(token):
    @pytest.fixture
    def person(site):
        with closing((person := Person(site, token)).http):
            yield person

    return person


operator, colleague, viewer = map(_signed_in, (OPERATOR, COLLEAGUE, VIEWER))


@pytest.fixture
def open_page(browser):
    """Opens a page of its own, signed in unless `token` is None."""
    contexts, complaints = [], []

    def note_message(message):
        # The browser logs each refusal, and the tests look at those themselves.
        if not message.text.startswith("Failed to load resource") or "/static/" in message.location["url"]:
            complaints.append(message.text)

    def opened(url, token=OPERATOR, **options):
        contexts.append(context := browser.new_context(base_url=url, **options))
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.on(
            "request", lambda request: request.url.startswith(f"{url}/") or complaints.append(request.url)
        )
        context.on("response", lambda response: response.status < 500 or complaints.append(response.url))
        page = context.new_page()
        page.on("console", note_message)
        page.on("pageerror", complaints.append)
        if token:
            page.goto(f"/login?token={token}")
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not complaints


@pytest.fixture
def page(site, open_page):
    return open_page(site.url)
