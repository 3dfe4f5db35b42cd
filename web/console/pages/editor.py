"""The editor's page, and what its script asks about a draft. The script's source is in `editor/`."""

import asyncio
import json
import secrets
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from ....core.errors import RefusedError
from ....operations.definitions import Text
from ....operations.drafts import Drafts
from ...answers import Json
from ..canvas import canvas_of
from ..editing import opening
from ..rendering import HEADERS, policy
from ..requests import PageRequest, call, page


@page("/editor")
@page("/workflows/{subject}/edit")
async def show(request: PageRequest) -> Response:
    nonce = secrets.token_urlsafe(16)  # CodeMirror writes its styles into the page
    data = await opening(request, request.http.path_params.get("subject"))
    response = await request.page("editor.html", data=data | {"nonce": nonce})
    response.headers.update(policy(style_nonce=nonce))
    return response


@call("/editor/explain", Drafts.explain)
async def explain(request: PageRequest) -> Response:
    explained = await request.client.drafts.explain(_draft(request))
    graph = await asyncio.to_thread(canvas_of, explained)
    return _json({"problems": explained["problems"], "graph": graph})


@call("/editor/names", Drafts.names)
async def names(request: PageRequest) -> Response:
    return _json(await request.client.drafts.names(_draft(request), _path(request)))


@call("/editor/preview", Drafts.preview)
async def preview(request: PageRequest) -> Response:
    run, expression = request.text("run") or "", request.fields.get("expression", "")
    given = _draft(request), run, _path(request), expression
    return _json(await request.client.drafts.preview(*given, record=request.text("record")))


def _draft(request: PageRequest) -> Text:
    return Text(request.fields.get("text", ""))


def _path(request: PageRequest) -> list[str | int]:
    try:
        path = json.loads(request.fields.get("path", ""))
    except (ValueError, RecursionError):
        path = None
    if not isinstance(path, list) or not all(isinstance(key, str | int) for key in path):
        raise RefusedError("'path' must be a list of keys and positions, in JSON.", "bad-input")
    return path


def _json(data: Mapping[str, Any] | list[Any]) -> Response:
    return Json(data, headers=HEADERS)
