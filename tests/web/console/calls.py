"""The calls of the editor's dialog, made over HTTP as its script makes them, and the API to set the scene."""

import json
import re
from html import unescape
from html.parser import HTMLParser

import httpx

from tests.support.command import PATIENCE_SECONDS


class Fragment(HTMLParser):
    """`forms` has the `action` and the fields of each, and `ids` are in the order of the page."""

    def __init__(self, response):
        super().__init__()
        self.status, self.html = response.status_code, response.text
        self.tags, self.ids, self.forms, self.data, self.links = [], [], [], {}, []
        self.feed(self.html)
        self.text = " ".join(unescape(re.sub(r"<[^>]*>", "", self.html)).split())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.tags.append(tag)
        self.ids += filter(None, [given.get("id")])
        self.links += filter(None, [given.get("href")])
        self.data |= {
            key: json.loads(given[f"data-{key}"]) for key in ("deployed", "rebase") if f"data-{key}" in given
        }
        if tag == "form":
            self.forms.append((given["action"], {}))
        elif tag == "input" and self.forms and (given["type"] != "checkbox" or "checked" in given):
            self.forms[-1][1][given["name"]] = given.get("value", "")

    def kind_of(self, run):
        """The section of a trial that the run is in."""
        before = self.ids[: self.ids.index(f"trial-{run}")]
        return next(each for each in reversed(before) if not each.startswith("trial-"))


class Person:
    def __init__(self, site, token):
        self.name = site.name
        self.http = httpx.Client(
            base_url=site.url, trust_env=False, timeout=PATIENCE_SECONDS, follow_redirects=True
        )
        self._bearer = {"Authorization": f"Bearer {token}"}
        self.csrf = self.get(f"/login?token={token}&next=/missed").forms[0][1]["csrf"]

    def get(self, path):
        return Fragment(self.http.get(path))

    def post(self, path, fields):
        return Fragment(self.http.post(path, data={"csrf": self.csrf, **fields}))

    def call(self, verb, text, start=None, **fields):
        """`start` is what the editor began with, as a deployment gives it."""
        began = start and {"workflow": start["name"], "base": start["revision"], "seq": start["seq"]}
        answer = self.post(
            f"/editor/{verb}", {"text": text, **(began or {"workflow": "", "base": "", "seq": 0}), **fields}
        )
        assert answer.tags[:2] == ["div", "h2"], answer.text
        assert not {"script", "style", "img"} & set(answer.tags)
        return answer

    def api(self, path, body=None):
        method = "GET" if body is None else "POST"
        answer = self.http.request(method, f"/api/v1/{path}", json=body, headers=self._bearer)
        assert answer.is_success, answer.text
        return answer.json()

    def deploy(self, text, **keys):
        return self.api("workflows", {"definitions": [text], **keys})["items"][0]

    def history(self):
        return self.api(f"workflows/{self.name}/revisions")["items"]

    def ended(self, run):
        return self.api(f"runs/{run}/wait?timeoutSeconds={PATIENCE_SECONDS - 10}")

    def run(self, input=None, definition=None):
        what = {"definition": definition} if definition else {"workflow": self.name}
        return self.ended(self.api("runs", {**what, "input": input})["id"])["id"]
