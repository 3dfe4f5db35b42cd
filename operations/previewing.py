"""The value that an expression of a draft has on a past run."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from weakref import WeakKeyDictionary

from ..compiler.names import is_delivery_id
from ..compiler.problems import DefinitionError, Place, Report, Section
from ..compiler.references import References
from ..compiler.scopes import ORDER_KEY, Field
from ..compiler.sketch import Sketch
from ..consumers.replay.evaluation import Evaluation
from ..consumers.replay.scenes import Scene, UnknownError
from ..consumers.replay.staging import Stage
from ..consumers.replay.upstream import Need, Subject, upstream_of
from ..core.errors import RefusedError
from ..core.events import Phase
from ..core.spelling import quoted
from ..expressions.errors import ExpressionError
from ..expressions.template import Template, compile_string
from ..projections.incomplete import Incomplete
from ..projections.runs import Run as RunRow
from ..service.session import Session
from ..service.store import Store
from .answers.previews import ExpressionPreview, without_value
from .arguments.lookup import name_and_seen
from .replay.trials import connections_for

_OF_THE_RUN = {"vars", "trigger", "secrets"}
_ERASED = "That run has been erased."
_SCENES_KEPT = 16
_KEPT_SECONDS = 120


@dataclass(slots=True)
class _Kept:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    found: Scene | str | None = None  # or why there is none


_kept: WeakKeyDictionary[Session, dict[Hashable, _Kept]] = WeakKeyDictionary()


async def preview_of(
    text: str, place: Place, sketch: Sketch | None, run: RunRow, record: str | None, session: Session
) -> ExpressionPreview:
    if sketch is None:
        return without_value("unknown", "The draft cannot be read.")
    if run.erased:
        return without_value("unknown", _ERASED)
    if place[:1] == ("nodes",) and sketch.scopes.draft_at(place) is None:
        return without_value("unknown", "This node has no id of its own.")
    if fault := await asyncio.to_thread(_fault, text, place, sketch):
        return without_value("error", fault)
    template = compile_string(text)
    try:
        scene = await _scene(template, place, sketch, run, record, session)
    except UnknownError as why:
        return without_value("unknown", str(why))
    return await asyncio.to_thread(_evaluated, Evaluation(template, place, sketch, scene), scene)


def _fault(text: str, place: Place, sketch: Sketch) -> str | None:
    """What `validate` would refuse the text for."""
    report = Report("")
    try:
        compile_string(text)
    except ExpressionError as error:
        return _with_hint(str(error), error.suggestion)
    if sketch.scopes.site(place) is None and not is_delivery_id(place):
        return "an expression cannot stand here"
    with suppress(DefinitionError):  # past the limit of errors
        checked_as = ORDER_KEY if is_delivery_id(place) else place
        References(sketch.scopes).check(text, Section(report, checked_as, "this expression"))
    errors = (each for each in report.problems() if each.severity == "error")
    return next((_with_hint(each.message, each.suggestion) for each in errors), None)


def _with_hint(message: str, hint: str | None) -> str:
    return f"{message} ({hint})" if hint else message


def _evaluated(evaluation: Evaluation, scene: Scene) -> ExpressionPreview:
    try:
        found = evaluation.value()
    except UnknownError as why:
        return {**without_value("unknown", str(why)), "keys": evaluation.keys(), "where": scene.where}
    return {
        "state": "value" if found.error is None else "error",
        "json": found.json,
        "whole": found.whole,
        "keys": evaluation.keys(),
        "message": found.error,
        "where": scene.where,
    }


async def _scene(
    template: Template, place: Place, sketch: Sketch, run: RunRow, record: str | None, session: Session
) -> Scene:
    store, catalog = await session.open(), session.catalog()
    plan = (await store.revision(run.revision)).plan
    connections = partial(connections_for, store)
    stage = Stage(run, plan, store.projections, store.histories(), store.payloads, catalog, connections)
    of_the_run = partial(_once, session, (run.id, run.seq), stage.scene_before_steps)
    if template.names <= _OF_THE_RUN or place == ORDER_KEY or is_delivery_id(place):
        return await of_the_run()
    try:
        subject = _subject(template, place, sketch)
        chosen = await _record(store, record, run) if record else None
        upstream = await asyncio.to_thread(upstream_of, subject, sketch, plan, catalog)
        key = run.id, run.seq, chosen and chosen.id, replace(subject, reads=None), repr(upstream)
        scene = await _once(session, key, partial(stage.scene, subject, upstream, chosen))
    except UnknownError:
        if template.names <= {*_OF_THE_RUN, "run", "state"}:
            return await of_the_run()
        raise
    later = (name for name in template.nodes or () if sketch.scopes.leads_to(subject.node, name))
    if subject.phase != "main" and (name := next((n for n in later if n not in scene.task.outputs), None)):
        raise UnknownError(f"Whether '{name}' has an output by then depends on where a run stops.")
    return scene


def _subject(template: Template, place: Place, sketch: Sketch) -> Subject:
    draft, at, names = sketch.scopes.draft_at(place), Field.at(place), template.names
    if draft is None or (at.is_label and draft.node.is_loop):
        loops = () if draft is None else (*sketch.scopes.nodes[draft.node.id].loops, draft.node.id)
        return Subject(_labelling_node(template, loops, sketch), "main", None, template.nodes)
    node = draft.node.id
    phase: Phase = "undo" if "undo" in at.step else "confirm" if "confirm" in at.step else "main"
    need: Need | None = None
    if "result" in names:
        need = "result"
    elif "response" in names:
        need = "response"
    elif phase != "main" and ("input" in names or template.nodes is None or node in template.nodes):
        need = "output"
    elif at.keys[0] == "onError" and "error" in names:
        need = "error"
    return Subject(node, phase, need, template.nodes)


def _labelling_node(template: Template, loops: tuple[str, ...], sketch: Sketch) -> str:
    """A label is made by the first step that can, of the bundle or of the run."""
    scopes = sketch.scopes
    for name, node in scopes.nodes.items():
        if node.loops == loops and all(scopes.leads_to(read, name) for read in template.nodes or ()):
            return name
    raise UnknownError("No step has what this label reads, so it would never be made.")


async def _record(store: Store, name: str, run: RunRow) -> Incomplete:
    records, found = store.projections.incomplete, None
    with suppress(RefusedError):
        found = await records.get(await records.resolve(name_and_seen(name)[0]))
    if found is None or found.run != run.id:
        raise UnknownError(f"That run has no incomplete execution {quoted(name)}.")
    return found


async def _once(session: Session, key: Hashable, find: Callable[[], Awaitable[Scene]]) -> Scene:
    """Folding a long run takes seconds, so its scene is kept while someone types, and not for longer."""
    scenes = _kept.setdefault(session, {})
    if key not in scenes:
        if len(scenes) == _SCENES_KEPT:
            del scenes[next(iter(scenes))]
        scenes[key] = _Kept()
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, scenes.pop, key, None)
    kept = scenes[key]
    async with kept.lock:
        try:
            kept.found = kept.found or await find()
        except UnknownError as why:
            kept.found = str(why)
        except RefusedError as refusal:
            if refusal.code != "erased":
                raise
            kept.found = _ERASED
    if isinstance(kept.found, str):
        raise UnknownError(kept.found)
    return kept.found
