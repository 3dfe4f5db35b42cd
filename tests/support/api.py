"""Talks to a real `mulligan serve` over HTTP, as an operator's script or a webhook's sender would."""

import json
import secrets
import textwrap
from contextlib import contextmanager

import httpx

from tests.support.command import PATIENCE_SECONDS, eventually

OPERATOR, DEPLOYER, VIEWER = "operator-4be1c07a9d", "deployer-77f0a2c3e1", "viewer-19d8e6b5c2"
HOOK_SECRET = "hook-5f3a9c1e7b20"
TOKENS = {
    "MULLIGAN_TOKEN": OPERATOR,
    "MULLIGAN_TOKENS": f"ci:operator:{DEPLOYER},wallboard:viewer:{VIEWER}",
    "MULLIGAN_SECRET_HOOK": HOOK_SECRET,
}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def problem(response, status, code=None):
    """The detail of a response that must be that problem."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    assert code in (None, response.json()["code"]), response.text
    return response.json()["detail"]


class Api:
    """`http` sends no token. `name` is that of its workflow, unique as tests share a server."""

    def __init__(self, process, name=None):
        self.process = process
        self.url = process.url
        self.name = name or f"flow-{secrets.token_hex(4)}"
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE_SECONDS, trust_env=False)

    def request(self, method, path, token=OPERATOR, headers=None, **options):
        return self.http.request(
            method, f"/api/v1/{path}", headers=bearer(token) | (headers or {}), **options
        )

    def get(self, path, **query):
        return _granted(self.request("GET", path, params=query))

    def post(self, path, **body):
        return _granted(self.request("POST", path, json=body))

    def items(self, path, **query):
        page = self.get(path, **query)
        return page["items"] + (
            self.items(path, **query | {"cursor": page["cursor"]}) if page["cursor"] else []
        )

    def definition(self, text, name=None, **variables):
        """A workflow file's text, from YAML that lacks `name` and `vars`."""
        return f"name: {name or self.name}\nvars: {json.dumps(variables)}\n" + textwrap.dedent(text).lstrip(
            "\n"
        )

    def deploy(self, text, name=None, **variables):
        return self.post("workflows", definitions=[self.definition(text, name, **variables)])["items"][0]

    def hook(self, trigger="in", name=None, **options):
        return self.http.post(f"/hooks/{name or self.name}/{trigger}", **options)

    def fire(self, body=None, **options):
        """The id of the run that an accepted webhook starts."""
        response = self.hook(json=body, **options)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def runs(self, name=None, **query):
        """Oldest first."""
        return self.items("runs", workflow=name or self.name, limit=1000, **query)[::-1]

    def missed(self, **query):
        return self.items("missed", workflow=self.name, **query)

    def ended(self, run):
        def look():
            response = self.request("GET", f"runs/{run}/wait")
            assert response.status_code in (200, 202, 404, 503), response.text
            return response.status_code == 200 and response.json()

        return eventually(look, f"the end of run {run}")

    def events(self, run, *types):
        return self.items(f"runs/{run}/history", type=types)

    def metrics(self):
        """Each sample's value, by its name and labels as they are written."""
        response = self.http.get("/metrics", headers=bearer(VIEWER))
        assert response.status_code == 200, response.text
        samples = (line.rsplit(" ", 1) for line in response.text.splitlines() if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    @contextmanager
    def stream(self, path, last_id=None, **query):
        """An iterator of server-sent messages, each a dict of its fields."""
        headers = bearer(VIEWER) | ({"Last-Event-ID": last_id} if last_id else {})
        with self.http.stream("GET", f"/api/v1/{path}", params=query, headers=headers) as response:
            assert response.status_code == 200, response.read()
            yield _messages(response.iter_lines())


def _granted(response):
    assert response.is_success, response.text
    return response.json()


def _messages(lines):
    message = {}
    for line in lines:
        if line:
            name, _, value = line.partition(": ")
            message[name] = json.loads(value) if name == "data" else value
        else:
            yield message
            message = {}
