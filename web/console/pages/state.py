"""A workflow's state with its last changes, and the form that changes one value."""

from starlette.responses import Response

from ....core import exact_json
from ....core.errors import RefusedError
from ....operations.state import State
from ..payloads import parsed, payload, payloads_of
from ..requests import PageRequest, action, go, page


@page("/workflows/{subject}/state")
async def show(request: PageRequest) -> Response:
    state = await request.client.state.show(request.subject)
    changes = [
        (change, verb, name, exact_json.dumps(value, ensure_ascii=False))
        for change in state["changes"]
        for verb, values in (
            ("set", change["values"]),
            ("unset", dict.fromkeys(change["unset"])),
            ("dropped", change["dropped"]),
        )
        for name, value in values.items()
    ]
    return await request.page("state.html", state=state, values=payloads_of(state["values"]), changes=changes)


async def _ask(request: PageRequest) -> Response:
    state, name = await request.client.state.show(request.subject), request.fields.get("name", "")
    before = payload(state["values"][name]) if name in state["values"] else None
    return await request.page("state_order.html", state=state, name=name, before=before)


@action("/workflows/{subject}/state/set", State.set, form=_ask)
async def change(request: PageRequest) -> Response:
    state, workflow, reason = request.client.state, request.subject_as_seen, request.text("reason")
    name = request.fields.get("name") or request.text("typed") or ""
    if request.text("unset"):
        await state.set(workflow, unset=[name], reason=reason)
    elif text := request.text("value"):
        await state.set(workflow, {name: parsed(text, "value")}, reason=reason)
    else:
        raise RefusedError("The value is empty, so nothing has been changed.", "bad-input")
    return go(f"/workflows/{request.subject}/state", did="state-changed")
