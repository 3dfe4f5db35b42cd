"""A failure as every answer shows it."""

from dataclasses import replace
from typing import Any

from typing_extensions import TypedDict

from ...core import failure
from .values import Values


class Failure(TypedDict):
    """Why an attempt, a step or a run failed. `details.cause` is the failure that began an error route."""

    kind: failure.Kind
    code: str
    message: str
    status: int | None
    effect: failure.Effect
    node: str | None
    attempts: int
    input: Any
    details: dict[str, Any]


def shown_failure(error: failure.Failure, values: Values) -> Failure:
    """An input is read by itself, so that a failure keeps its shape however deeply that is nested."""
    data: Failure = values.data(replace(error, input=None, cause=None).as_value())
    data["input"] = values.data(error.input)
    if error.cause:
        data["details"]["cause"] = shown_failure(error.cause, values)
    return data


def split_cause(error: Failure) -> tuple[dict[str, Any], Failure | None]:
    """Its own details, and its cause. A node may have a `cause` of its own among them."""
    details = dict(error["details"])
    cause = details.get("cause")
    is_failure = isinstance(cause, dict) and cause.keys() >= Failure.__required_keys__
    return details, details.pop("cause") if is_failure else None


def first_cause(error: Failure) -> Failure:
    return first_cause(cause) if (cause := split_cause(error)[1]) else error


def optional_failure(error: failure.Failure | None, values: Values) -> Failure | None:
    return shown_failure(error, values) if error else None
