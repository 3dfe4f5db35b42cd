"""A cursor: a value from one page that goes into the request for the next."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ....expressions.data import as_text
from ...interface import Config, Finding, Mark, NodeError, RawConfig
from .config import RequestConfig

_ONE_PLACE = "say where the cursor goes, with exactly one of `query` and `body`"


class Cursor(Config):
    value: Annotated[Any, Mark("deferred", ("response",))]
    """From `response`, the next page's cursor; null or empty after the last page."""
    query: Annotated[str, Field(min_length=1)] | None = None
    """The query parameter that takes it."""
    body: Annotated[str, Field(min_length=1)] | None = None
    """The field of `body` or `form` that takes it. In `body`, dots lead inward, as in `variables.after`."""

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if (self.query is None) == (self.body is None):
            raise ValueError(_ONE_PLACE)
        return self

    def check_value(self, value: Any, config: RequestConfig) -> None:
        in_json = self.body is not None and config.form is None
        if isinstance(value, bool) or (isinstance(value, dict | list) and not in_json):
            message = f"`cursor.value` must give a text, a number or null, not {as_text(value)}"
            raise NodeError("data", "BAD_NEXT", message)

    def placed(self, value: Any, config: RequestConfig) -> RequestConfig:
        """The request with this cursor in it, and all else as it was."""
        if self.query is not None:
            return config.model_copy(update={"query": {**config.query, self.query: value}})
        assert self.body is not None
        if config.form is not None:
            return config.model_copy(update={"form": {**config.form, self.body: value}})
        return config.model_copy(update={"body": _with(config.body, ["body", *self.body.split(".")], value)})


def _with(data: Any, path: list[str], value: Any, depth: int = 1) -> Any:
    if depth == len(path):
        return value
    if not isinstance(data, dict | None):
        message = f"the cursor goes into `{'.'.join(path[:depth])}`, so that must be an object"
        raise NodeError("config", "BAD_CONFIG", message, effect="none")
    members = data or {}
    return {**members, path[depth]: _with(members.get(path[depth]), path, value, depth + 1)}


def check_cursor(config: RawConfig) -> Iterator[Finding]:
    if (cursor := config.get("cursor")) is None:
        return
    if "next" in config:
        yield Finding(("cursor",), "give `next` or `cursor`, not both")
    if isinstance(cursor, str):
        yield Finding(("cursor",), "write the cursor as {query: PARAMETER, value: EXPRESSION}")
    elif isinstance(cursor, dict):
        if ("query" in cursor) == ("body" in cursor):
            yield Finding(("cursor",), _ONE_PLACE)
        if "value" in cursor and "response" not in str(cursor["value"]).partition("${{")[2]:
            yield Finding(("cursor", "value"), "the cursor must be a ${{ … }} that reads `response`")
        if "body" in cursor and not {"method", "body", "form"} & config.keys():
            yield Finding(("cursor", "body"), "a body would be sent with a GET; state the `method`")
