"""The keys of a workflow file. These models check it, and give its JSON Schema."""

import re
from typing import Annotated, Any, Literal, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

from ...core.failure import RETRIED_BY_DEFAULT
from ...core.plan import OUT, AutoComplete, Retry, Strategy

_YEAR_SECONDS = 366 * 24 * 3600
_RETRY, _AUTO_COMPLETE = Retry(), AutoComplete()
_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$"


def _safe_name(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise ValueError("must be 1 to 100 of A-Z, a-z, 0-9, '_', '-' and '.', and not begin with '-' or '.'")
    return name


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(_safe_name), WithJsonSchema({"type": "string", "pattern": _NAME})]
Text = Annotated[str, Field(min_length=1)]
Version = Annotated[Any, WithJsonSchema({"type": ["string", "number"]})]
RetriedKind = Literal[
    "connection", "timeout", "rate-limit", "server", "lost", "unexpected", "data", "auth", "config"
]
Handling = Literal["fail", "rollback", "route", "commit", "resume", "ignore", "break"]
Status = Literal["succeeded", "warning", "failed", "cancelled"]


class Shape(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        strict=True,
        defer_build=True,
    )


class RetryShape(Shape):
    max_attempts: int = Field(_RETRY.max_attempts, ge=1, le=100, description="The first one counts.")
    backoff_seconds: float = Field(_RETRY.backoff_seconds, ge=0, le=_YEAR_SECONDS)
    strategy: Strategy = _RETRY.strategy
    max_backoff_seconds: float = Field(_RETRY.max_backoff_seconds, ge=0, le=_YEAR_SECONDS)
    jitter: float = Field(_RETRY.jitter, ge=0, le=1, description="Each wait grows by up to this fraction.")
    retry_on: list[RetriedKind] = Field(
        default=cast(Any, list(RETRIED_BY_DEFAULT)), description="The kinds to retry."
    )


class AutoCompleteShape(Shape):
    attempts: int = Field(_AUTO_COMPLETE.attempts, ge=1, le=100)
    interval_seconds: float = Field(_AUTO_COMPLETE.interval_seconds, ge=0, le=_YEAR_SECONDS)
    strategy: Strategy = _AUTO_COMPLETE.strategy


class OnErrorShape(Shape):
    directive: Handling
    output: Any = Field(None, description="With `resume`: what the step emits instead.")
    auto_complete: AutoCompleteShape | None = Field(None, description="With `break`: resume on a timer.")


def _long_form(value: Any) -> Any:
    return {"directive": value} if isinstance(value, str) else value


class RateLimitShape(Shape):
    per_second: float = Field(ge=1 / _YEAR_SECONDS, le=1_000_000)


class ActionShape(Shape):
    node_slug: Text = Field(description="The type of node.")
    node_version: Version = Field(None, description="Its major version must be that of the installed node.")
    config: dict[str, Any] | None = None
    retry: RetryShape | None = None
    timeout_seconds: float | None = Field(None, ge=1, le=7200, description="For one attempt.")
    idempotency_key: Text | None = Field(None, description="Lets the far side drop a repeat.")
    repeatable: bool | None = Field(None, description="Whether a second attempt is harmless.")


class NodeShape(ActionShape):
    id: Name
    description: str | None = None
    label: Text | None = Field(None, description="On a loop: an expression by which a bundle is found.")
    on_error: (
        Annotated[OnErrorShape, BeforeValidator(_long_form, json_schema_input_type=Handling | OnErrorShape)]
        | None
    ) = Field(None, description="What follows when the attempts are used up.")
    rate_limit: RateLimitShape | None = Field(None, description="Paces this node across all runs.")
    undo: ActionShape | None = Field(None, description="Runs in the rollback phase.")
    confirm: ActionShape | None = Field(None, description="Runs in the commit phase.")


class EdgeShape(Shape):
    source: str = Field(alias="from")
    port: str = OUT
    to: str


class TriggerShape(Shape):
    id: Name
    description: str | None = None


class ScheduleShape(TriggerShape):
    type: Literal["schedule"]
    cron: str | None = Field(None, description="Minute, hour, day of the month, month, day of the week.")
    every_seconds: float | None = Field(None, ge=0.1, le=_YEAR_SECONDS)
    timezone: str = "UTC"
    overlap: Literal["skip", "queue", "allow"] = "skip"
    catch_up: Literal["none", "latest", "all"] = "none"


class WebhookShape(TriggerShape):
    type: Literal["webhook"]
    secret: str | None = Field(None, description="The name of a secret, not its value.")
    public: bool = False
    mode: Literal["async", "sync"] = "async"
    keep: Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=str | list[str])] = Field(
        [], description="Query parameters and headers to keep although their names suggest a credential."
    )


class AlertShape(TriggerShape):
    type: Literal["run-missed", "workflow-deactivated"]
    workflow: Annotated[list[Name], BeforeValidator(_listed, json_schema_input_type=Name | list[Name])] = []


class RunEndedShape(AlertShape):
    type: Literal["run-ended"]  # type: ignore[assignment]
    status: Annotated[
        list[Status], BeforeValidator(_listed, json_schema_input_type=Status | list[Status])
    ] = []


TRIGGERS: dict[str, type[TriggerShape]] = {
    "schedule": ScheduleShape,
    "webhook": WebhookShape,
    "run-ended": RunEndedShape,
    "run-missed": AlertShape,
    "workflow-deactivated": AlertShape,
}


class SettingsShape(Shape):
    store_incomplete: bool = Field(False, description="Makes `break` the default `onError`.")
    sequential: bool = Field(False, description="One run at a time, in order.")
    max_consecutive_errors: int = Field(
        3, ge=0, le=1_000_000, description="Failed triggered runs in a row that deactivate it; 0 is off."
    )


class WorkflowShape(Shape):
    """The lists are checked element by element, so that one bad element hides no other problem."""

    schema_address: str | None = Field(None, alias="$schema")
    name: Name
    description: str | None = None
    label: Text | None = Field(None, description="An expression by which a run is found.")
    vars: dict[str, Any] | None = None
    settings: SettingsShape | None = None
    triggers: list[Any] | None = None
    nodes: list[Any] = Field(min_length=1)
    edges: list[Any] | None = None
