"""JSON answers, and errors as RFC 9457 problems."""

from collections.abc import Mapping
from dataclasses import asdict
from http import HTTPStatus
from typing import Any, NotRequired

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response
from typing_extensions import TypedDict  # pydantic reads typing's own only from Python 3.12

from ..compiler.problems import DefinitionError
from ..core import exact_json
from ..core.errors import CorruptLogError, RefusedError, UnreachableError
from ..core.nesting import MAX_DEPTH
from ..operations.incomplete.outcomes import Remedy

PROBLEM_TYPE = "application/problem+json"

_BAD_INPUT = ("ambiguous", "limit", "no-such-step", "refused")
_STATUSES = {"forbidden": 403, "not-found": 404, "too-large": 413} | dict.fromkeys(_BAD_INPUT, 422)
_FIELDS_NAMED = 10

_dumps = exact_json.ExactEncoder(ensure_ascii=False, separators=(",", ":")).encode


def json_bytes(data: Any) -> bytes:
    # Python's escape for a lone surrogate is also JSON's.
    return _dumps(data).encode(errors="backslashreplace")


class Json(Response):
    """Data as it is. A route's `response_model` then only documents it, and costs no time."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json_bytes(content)


class Problem(TypedDict):
    """Why a request was not granted. `code` is for programs, `problems` those of a definition.

    `remedy` is what would get an order past its refusal.
    """

    title: str
    status: int
    code: str
    detail: str
    problems: NotRequired[list[dict[str, Any]]]
    remedy: NotRequired[Remedy]


class ProblemError(Exception):
    def __init__(
        self, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None, **more: Any
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code
        self._headers = {**({"Retry-After": "1"} if status in (429, 503) else {}), **(headers or {})}
        self._more = more

    def response(self) -> Response:
        title = HTTPStatus(self.status).phrase
        content = {"title": title, "status": self.status, "code": self.code, "detail": str(self)}
        return Json(content | self._more, self.status, self._headers, PROBLEM_TYPE)


def problem_for(error: Exception) -> ProblemError:
    match error:
        case ProblemError():
            return error
        case DefinitionError():
            return ProblemError(422, error.code, str(error), problems=list(map(asdict, error.problems)))
        case RefusedError():
            # What is left is sound, but does not fit the state that its target is in.
            status = _STATUSES.get(error.code, 422 if error.code.startswith("bad-") else 409)
            remedy: dict[str, Any] = {"remedy": asdict(error.remedy)} if error.remedy else {}
            return ProblemError(status, error.code, str(error), **remedy)
        case UnreachableError():
            return ProblemError(503, "unreachable", str(error))
        case CorruptLogError():
            return ProblemError(500, "corrupt-log", str(error))
        case RequestValidationError():
            return _invalid(error)
        case HTTPException(__cause__=RecursionError()):
            return ProblemError(400, "malformed", f"The body is nested more than {MAX_DEPTH} deep.")
        case HTTPException():
            code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
            return ProblemError(error.status_code, code, error.detail, error.headers)
    return ProblemError(500, "internal", "The server has made a mistake. Its log has the details.")


def _invalid(error: RequestValidationError) -> ProblemError:
    """It names the fields and never quotes their values, which may be large or confidential."""
    faults = error.errors()
    if faults[0]["type"] == "json_invalid":
        place, why = faults[0]["loc"][1], faults[0]["ctx"]["error"]
        return ProblemError(400, "malformed", f"The body is not JSON: {why} at character {place}.")
    named = (f"{'.'.join(map(str, each['loc']))[:200]}: {each['msg']}" for each in faults[:_FIELDS_NAMED])
    return ProblemError(422, "bad-request", "; ".join(named).replace("Value error, ", ""))
