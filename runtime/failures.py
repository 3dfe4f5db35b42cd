"""Exceptions as failures: classified, free of secrets, and small."""

import math
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from ..core.attempts import Fail
from ..core.errors import CorruptLogError, UnreachableError
from ..core.failure import Effect, Failure
from ..core.nesting import is_too_deep
from ..expressions.errors import EvaluationError, ExpressionError
from ..nodes.interface import NodeError
from ..nodes.jsontext import TooDeepError, decode, encoder, simpler, to_text
from .secrets.masks import masks_of, notes_of, with_masks
from .secrets.scrubber import Scrubber
from .secrets.seals import NOT_KEPT, Seal

_MESSAGE_CHARACTERS = 2000
_CODE_CHARACTERS = 200
_DETAIL_CHARACTERS = 4000
_DETAILS_CHARACTERS = 8000
_NOTES_CHARACTERS = 16_000
_SEARCHED_CHARACTERS = 64 * 1024
_DETAIL_DEPTH = 50
_FRAMES = 6


def classified(error: BaseException) -> NodeError:
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    if isinstance(error, NodeError):
        return error
    if isinstance(error, EvaluationError):
        return NodeError("data", error.code, str(error))
    if isinstance(error, ExpressionError):
        return NodeError("config", "BAD_EXPRESSION", str(error))
    if isinstance(error, UnreachableError):
        return NodeError("connection", "PAYLOADS_UNREACHABLE", str(error), unavailable=False)
    if isinstance(error, CorruptLogError):
        return NodeError("config", "PAYLOAD_UNREADABLE", str(error), effect="unknown")
    frames = [
        f"{Path(frame.f_code.co_filename).name}, line {line}, in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    details = {"traceback": frames[-_FRAMES:]}
    if isinstance(error, TooDeepError | RecursionError):
        message = "the data is nested too deeply, or the node's code calls itself without end"
        return NodeError("data", "TOO_DEEP", message, effect="unknown", details=details)
    if isinstance(error, ValidationError):
        # Its own text quotes the input with the middle cut out, which would hide a secret from a search.
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        message = f"ValidationError: {error.title}: {'; '.join(problems)}"
    else:
        message = "".join(traceback.format_exception_only(error)).strip()
    return NodeError("unexpected", type(error).__name__, message, details=details)


def as_outcome(error: NodeError, scrubber: Scrubber, effect: Effect | None = None) -> Fail:
    """`effect` overrides the node's own verdict."""
    status = int(error.status) if isinstance(error.status, int) and 0 <= error.status < 2**31 else None
    wait = error.retry_after_seconds
    wait = float(min(wait, 1e9)) if isinstance(wait, int | float) and 0 <= wait < math.inf else None
    details = _details(error.details, scrubber)
    failure = Failure(
        kind=error.kind,
        code=clipped(str(error.code), scrubber, _CODE_CHARACTERS),
        message=clipped(str(error.message), scrubber, _MESSAGE_CHARACTERS),
        effect=effect or error.effect,
        status=status,
        details=to_text(details),
        masks=_notes(details, scrubber),
        unavailable=bool(error.unavailable),
    )
    return Fail(
        failure,
        retry_after_seconds=wait,
        expected=bool(error.expected),
        final=bool(error.final),
        stops_run=error.kind == "stopped",
    )


def clipped(text: str, scrubber: Scrubber, characters: int) -> str:
    """Secrets go before the cut, which could leave half of one."""
    return str(_cut(scrubber.prose(text[:_SEARCHED_CHARACTERS]), characters))


def _described(thing: object) -> Any:
    try:
        return simpler(thing)
    except ValueError:
        return repr(thing)


_lenient_text = encoder(_described)


def plain_details(details: Any) -> dict[str, Any]:
    """Details as JSON data, whatever a node put in them."""
    plain = {}
    for name, part in (details if isinstance(details, Mapping) else {"details": details}).items():
        try:
            data = decode(text := _lenient_text(part))
            # A far side's answer may be in here, and nothing catches an error in reporting a failure.
            plain[str(name)] = text if is_too_deep(data, text, _DETAIL_DEPTH) else data
        except (NodeError, TooDeepError):
            plain[str(name)] = f"a {type(part).__name__} that cannot be written as JSON"
    return plain


def _details(details: Any, scrubber: Scrubber) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    room = _DETAILS_CHARACTERS
    for name, part in plain_details(details).items():
        if room <= 0:
            break
        limit = max(min(room, _DETAIL_CHARACTERS), 100)
        if not isinstance(part, str) and len(scrubber.json(text := to_text(part))) > limit:
            part = text
        name = clipped(name, scrubber, 100)
        if isinstance(part, str):
            kept[name] = _cut(scrubber.prose(part[:_SEARCHED_CHARACTERS], seals=True), limit)
        else:
            kept[name] = scrubber.data(part, prose=True)
        room -= len(name) + len(to_text(kept[name]))
    return kept


def _cut(text: str, characters: int) -> str:
    if len(text) <= characters:
        return text
    uncut = (mask for mask in masks_of(text) if mask.end < characters)
    return with_masks(text[: characters - 1] + "…", uncut)


def _notes(details: dict[str, Any], scrubber: Scrubber) -> str | None:
    """A failure is a report. Only what may be ordinary data can be had back from it."""
    notes = notes_of(_resealed(details, lambda seal: scrubber.may_be_chance(seal) and seal))
    if len(to_text(notes)) > _NOTES_CHARACTERS:  # a failure is repeated in many events
        notes = notes_of(_resealed(details, lambda seal: scrubber.may_be_chance(seal) and NOT_KEPT))
    return to_text(notes) if notes else None


def _resealed(data: Any, kept: Callable[[Seal], Seal | Literal[False]]) -> Any:
    if isinstance(data, dict):
        return {_resealed(name, kept): _resealed(part, kept) for name, part in data.items()}
    if isinstance(data, list):
        return [_resealed(part, kept) for part in data]
    if not (masks := masks_of(data)):
        return data
    seals = ((mask, kept(mask.seal)) for mask in masks)
    resealed = (mask._replace(seal=seal._replace(origin="failure")) for mask, seal in seals if seal)
    return with_masks(data, resealed)
