"""A request, as a workflow file describes it."""

import math
import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ....core.exact_json import number_text
from ...interface import Config, FilePath, Finding, RawConfig, Url, node
from ..files.data import DataFile
from ..files.encodings import Encoding
from .confinement import on_connection

Method = Literal["GET", "HEAD", "OPTIONS", "PUT", "DELETE", "POST", "PATCH"]

_IDEMPOTENT = frozenset(get_args(Method)) - {"POST", "PATCH"}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def _header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot be the name of a header")
    if name.lower() in ("content-length", "transfer-encoding"):
        raise ValueError(f"{name} is worked out from the body; leave it out")
    return name


def _spelled(value: object) -> object:
    """Before pydantic makes a plain float of it, which would lose digits."""
    return number_text(value) if isinstance(value, float) and math.isfinite(value) else value


Scalar = Annotated[str | bool | int | float | None, BeforeValidator(_spelled)]


def _one_line(value: Scalar) -> Scalar:
    if isinstance(value, str) and CONTROL_CHARACTER.search(value):
        raise ValueError("a header cannot hold a line break or another control character")
    return value


def _upper(method: object) -> object:
    return method.upper() if isinstance(method, str) else method


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _user_name(name: str) -> str:
    if ":" in name and "${{" not in name:
        raise ValueError("a user name cannot hold a colon, as the server takes the rest for the password")
    return name


def _basic_pair(value: object) -> object:
    if isinstance(value, str) and ":" in value:
        return dict(zip(("username", "password"), value.split(":", 1), strict=True))
    return value


_Status = Annotated[int, Field(ge=200, le=599)]
HeaderText = Annotated[str, AfterValidator(_one_line)]
Headers = dict[Annotated[str, AfterValidator(_header_name)], Annotated[Scalar, AfterValidator(_one_line)]]


class Basic(Config):
    username: Annotated[str, AfterValidator(_user_name)]
    password: str = ""


class OAuth2(Config):
    """The client credentials grant."""

    token_url: Url
    """Where tokens are issued."""
    client_id: str
    client_secret: str
    scope: str | list[str] | None = None
    audience: str | None = None
    """The API that the token is for, where the issuer asks for it."""
    client_auth: Literal["basic", "body"] = "basic"
    """Where the token request carries the client's id and secret."""


class Auth(Config):
    bearer: HeaderText | None = None
    """The token, without the word `Bearer`."""
    basic: Annotated[Basic | None, BeforeValidator(_basic_pair)] = None
    """`{username, password}`, or the text `username:password`."""
    oauth2: OAuth2 | None = None
    """The client credentials grant. The token is fetched as needed, and renewed once on a 401."""

    @model_validator(mode="after")
    def _has_one_scheme(self) -> Self:
        if sum(map(bool, (self.bearer, self.basic, self.oauth2))) != 1:
            raise ValueError("give exactly one of bearer, basic and oauth2")
        return self


class Upload(Config):
    """A file in a multipart form."""

    path: FilePath
    filename: HeaderText | None = None
    content_type: HeaderText | None = None


class RequestConfig(Config):
    method: Annotated[Method, BeforeValidator(_upper)] = "GET"
    """A POST or PATCH runs once, and so does a method that an expression gives."""
    url: Url
    """An http:// or https:// address. On a connection it is a path, and may be left out."""
    headers: Headers = Field(default_factory=dict)
    """A header whose value is null is left out."""
    query: dict[str, Scalar | list[Scalar]] = Field(default_factory=dict)
    """Added to the URL's own query. A list repeats its name, and null is left out."""
    body: Any = None
    """Text, or a webhook's file, is sent as it is; anything else as JSON, or as `Content-Type` says."""
    form: dict[str, Scalar | DataFile | list[Scalar | DataFile]] | None = None
    """Form fields, which may be a webhook's files. They are URL-encoded unless files go with them."""
    multipart: bool = False
    """Send the form as multipart although no file goes with it."""
    auth: Auth | None = None
    """One of `bearer`, `basic` and `oauth2`."""
    accept_status: Annotated[list[_Status], BeforeValidator(_listed)] = Field(default_factory=list)
    """Statuses that count as a success, besides 200 to 299."""
    encoding: Encoding | None = None
    """How the response's text is read, whatever charset it names. By default that charset, or UTF-8."""


def _repeats(config: RawConfig) -> bool:
    uploads = "file" in config or "files" in config
    return not uploads and str(config.get("method", "GET")).upper() in _IDEMPOTENT


def _only_reads(config: RawConfig) -> bool:
    return "saveTo" not in config and str(config.get("method", "GET")).upper() in ("GET", "HEAD", "OPTIONS")


def check_request(config: RawConfig) -> Iterator[Finding]:
    given = [key for key in ("body", "form", "file", "files") if config.get(key) is not None]
    if "body" in given and len(given) > 1:
        yield Finding((given[1],), f"a request has one body: give `body` or `{given[1]}`, not both")
    elif given and "method" not in config:
        message = f"`{given[0]}` would be sent with a GET; state the `method`, such as POST"
        yield Finding((given[0],), message, warning=given == ["body"])
    if "file" in given and isinstance(files := config.get("files"), dict) and "file" in files:
        yield Finding(("files", "file"), "`file` is sent as the field `file` too; give one another name")
    url = config.get("url")
    if isinstance(url, str) and not url.strip().lower().startswith(("http://", "https://", "${{")):
        yield Finding(("url",), "the URL must begin with http:// or https://")


request_node = partial(
    node,
    timeout_seconds=60,
    repeatable=_repeats,
    only_reads=_only_reads,
    connects_first=True,
    check=check_request,
    far_side=lambda config: config.url,
    on_connection=on_connection,
)
