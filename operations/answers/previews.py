"""The value of an expression on a past run, or why it has none."""

from typing import Literal

from typing_extensions import TypedDict


class ExpressionPreview(TypedDict):
    """With the `state` `error` the step would fail, and with `unknown` nobody can tell. `message` says why.

    `json` is cut short unless it is `whole`. `keys` are the first 200, if the expression gives a mapping.
    `where` names the bundle or the step that it was taken from.
    """

    state: Literal["value", "error", "unknown"]
    json: str | None
    whole: bool
    keys: list[str]
    message: str | None
    where: str | None


def without_value(state: Literal["error", "unknown"], message: str) -> ExpressionPreview:
    return {"state": state, "json": None, "whole": True, "keys": [], "message": message, "where": None}
