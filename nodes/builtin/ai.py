"""The `ai-prompt` node, for any endpoint that speaks OpenAI's Chat Completions."""

import asyncio
import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from pydantic import AfterValidator, BaseModel, Field, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

from ..interface import Config, Context, Finding, NodeError, RawConfig, Url, node
from ..jsontext import decode, to_text
from .http.addresses import parse_url
from .http.config import Auth, Headers, HeaderText, RequestConfig
from .http.confinement import on_connection
from .http.exchange import Exchange

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_OVERLOADED = 529  # some providers' own status
_FINISHED = (None, "stop", "eos", "eos_token", "end_turn", "stop_sequence")
_AT_THE_LIMIT = ("length", "model_length", "max_tokens")
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_TEXT_PARTS = ("text", "output_text")
_ANSWER_IN_JSON = "Answer with one JSON value that fits this JSON Schema, and with nothing else:"


def _validator(schema: dict[str, Any]) -> Validator:
    # An empty registry: by default, jsonschema would download what a `$ref` names.
    return validator_for(schema, Draft202012Validator)(schema, registry=Registry())


def _references(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict) and isinstance(schema.get("$ref"), str):
        yield schema["$ref"]
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from _references(part)


def _usable(schema: dict[str, Any]) -> dict[str, Any]:
    try:
        _validator(schema).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"this is no JSON Schema: at {error.json_path}, {error.message}") from error
    for reference in _references(schema):
        if not reference.startswith("#"):
            raise ValueError(f"a `$ref` must point inside the schema, and {reference!r} does not")
    return schema


class AiPromptConfig(Config):
    base_url: Url
    """The API's root, such as `https://api.openai.com/v1`. A connection stands in for it."""
    api_key: HeaderText | None = None
    """Sent as a bearer token."""
    auth: Auth | None = None
    """For an endpoint that takes no `apiKey`."""
    model: str
    """The model's name at that endpoint."""
    prompt: Annotated[str, Field(min_length=1)]
    """The user's message."""
    system: str | None = None
    """Instructions that go before the prompt."""
    answer_schema: Annotated[dict[str, Any], AfterValidator(_usable)] | None = Field(None, alias="schema")
    """A JSON Schema. The answer is asked for in this shape, checked against it, and given as `data`."""
    strict: bool = False
    """Ask the endpoint to enforce the schema, which must then keep to the subset that it supports."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Further members of the request, such as `temperature` or `max_completion_tokens`."""
    headers: Headers = Field(default_factory=dict)
    """Further headers."""


class _Part(BaseModel):
    type: str = "text"
    text: Any = None
    refusal: str | None = None


class _Message(BaseModel):
    content: str | list[_Part | str] | None = None
    refusal: str | None = None

    def parts(self) -> list[_Part]:
        listed = [self.content] if isinstance(self.content, str) else self.content or []
        return [_Part(text=part) if isinstance(part, str) else part for part in listed]


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    error: Any = None


class _Completion(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]
    usage: Any = None
    error: Any = None


def _check(config: RawConfig) -> Iterator[Finding]:
    own = {"model": "`model`", "messages": "`prompt`"}
    if config.get("schema") is not None:
        own["response_format"] = "`schema`"
    options = config.get("options")
    for name in own:
        if isinstance(options, dict) and name in options:
            yield Finding(("options", name), f"`{name}` is not sent: {own[name]} makes it", warning=True)


@node(
    "ai-prompt",
    timeout_seconds=1800,
    repeatable=True,
    only_reads=True,
    passes_key=True,
    check=_check,
    far_side=lambda config: config.base_url,
    on_connection=partial(on_connection, url_key="baseUrl"),
)
async def ai_prompt(config: AiPromptConfig, context: Context) -> dict[str, Any]:
    """Ask a language model, and emit `{text, data, usage}`. With a `schema`, `data` is the parsed answer."""
    try:
        response = (await Exchange(_request(config), context).send()).output
    except NodeError as error:
        raise _explained(error) from None
    try:
        completion = _Completion.model_validate(response["body"])
    except ValidationError as error:
        # A gateway that has already sent its 200 can report an error only in the body.
        reason = _said(_stated(response["body"])) or "; check `baseUrl`"
        message = f"the endpoint's answer is not a chat completion{reason}"
        details = {"body": response["body"]}
        raise NodeError("server", "BAD_COMPLETION", message, details=details) from error
    text, schema = _text(completion), config.answer_schema
    data = None if schema is None else await asyncio.to_thread(_data, text, schema)
    return {"text": text, "data": data, "usage": completion.usage}


def _request(config: AiPromptConfig) -> RequestConfig:
    system = config.system
    if config.answer_schema is not None:  # in words too, as an endpoint may ignore `response_format`
        system = "\n\n".join(filter(None, (system, _ANSWER_IN_JSON, to_text(config.answer_schema))))
    messages = [{"role": "system", "content": system}] if system else []
    messages.append({"role": "user", "content": config.prompt})
    body = {**config.options, "model": config.model, "messages": messages}
    if config.answer_schema is not None:
        wanted = {"name": "answer", "schema": config.answer_schema, "strict": config.strict}
        body["response_format"] = {"type": "json_schema", "json_schema": wanted}
    base = parse_url(config.base_url)
    url = base.copy_with(path=f"{base.path.rstrip('/').removesuffix('/chat/completions')}/chat/completions")
    auth = {"bearer": config.api_key} if config.api_key else config.auth
    return RequestConfig.model_validate(
        {"method": "POST", "url": str(url), "headers": config.headers, "body": body, "auth": auth}
    )


def _stated(body: Any) -> dict[str, Any]:
    """The `error` that an answer holds, or nothing."""
    error = body.get("error") if isinstance(body, dict) else None
    return error if isinstance(error, dict) else {"message": error} if error else {}


def _said(stated: dict[str, Any]) -> str:
    return f": {stated['message']}" if isinstance(stated.get("message"), str) else ""


def _explained(error: NodeError) -> NodeError:
    stated = _stated(error.details.get("body"))
    error.message += _said(stated)
    # Spent credit is a 429 too, but no wait brings it back.
    if error.status == 402 or "insufficient_quota" in (stated.get("code"), stated.get("type")):
        error.kind, error.code, error.final = "config", "QUOTA_EXHAUSTED", True
    elif error.status == _OVERLOADED:
        error.unavailable = True
    elif error.status == 404:  # the model, or the API's root
        error.kind = "config"
    return error


def _text(completion: _Completion) -> str:
    choice = completion.choices[0]
    parts, ending = choice.message.parts(), choice.finish_reason
    # Parts of other types, such as the model's reasoning, are not its answer.
    texts = [part.text for part in parts if part.type in _TEXT_PARTS and isinstance(part.text, str)]
    text = "".join(texts) if texts else None
    details = {"text": text, "usage": completion.usage}
    refusal = choice.message.refusal or "".join(part.refusal or "" for part in parts)
    if refusal or ending == "content_filter":
        reason = refusal or "a content filter stopped the answer"
        raise NodeError("data", "ANSWER_REFUSED", f"the model refused: {reason}", details=details)
    if ending in _AT_THE_LIMIT:
        message = (
            "the answer was cut off at the token limit; shorten the prompt or raise the limit in `options`"
        )
        raise NodeError("data", "ANSWER_TRUNCATED", message, details=details)
    if (stated := _stated({"error": choice.error or completion.error})) or ending in _BROKEN_OFF:
        message = f"the endpoint failed in the middle of its answer{_said(stated)}"
        raise NodeError("server", "ANSWER_BROKEN_OFF", message, details=details)
    if ending not in _FINISHED:
        message = f"the model did not finish its answer: the `finish_reason` is {ending!r}"
        raise NodeError("data", "ANSWER_UNFINISHED", message, details=details)
    if text is None:
        raise NodeError("data", "ANSWER_EMPTY", "the model's answer holds no text", details=details)
    return text


def _data(text: str, schema: dict[str, Any]) -> Any:
    fenced = _FENCED.fullmatch(text.strip())
    try:
        data = decode(fenced[1] if fenced else text)
    except ValueError as error:
        message = f"the model's answer is not JSON: {error}"
        raise NodeError("data", "ANSWER_NOT_JSON", message, details={"text": text}) from error
    try:
        mismatch = best_match(_validator(schema).iter_errors(data))
    except Unresolvable as error:
        message = f"the schema's `$ref` {error.ref!r} leads nowhere"
        raise NodeError("config", "BAD_SCHEMA", message, effect="unknown") from error
    if mismatch:
        message = f"the model's answer does not fit the schema: at {mismatch.json_path}, {mismatch.message}"
        raise NodeError("data", "ANSWER_MISMATCH", message, details={"text": text})
    return data
