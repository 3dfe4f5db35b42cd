"""A trigger that fires on an HTTP request. `web/webhooks/` fires it."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, TypedDict

from pydantic import AfterValidator, BeforeValidator, Field

from ..nodes.interface import Finding
from .deliveries import check_delivery_id
from .keys import SECRET_NAME, Shape, one_or_more
from .kind import Summary, TriggerShape
from .senders import SENDERS, Sender, SenderName
from .signatures import Algorithm, Encoding, Place, Scheme

_Method = Literal["GET", "POST", "PUT"]
_MOST_SECRETS = 10


class Facts(TypedDict):
    path: str
    mode: str
    secret: str | list[str] | None
    sender: str | None
    methods: list[str]


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,200}", name):
        raise ValueError("must be the name of a header, such as X-Signature")
    return name


def _in_capitals(method: Any) -> Any:
    return method.upper() if isinstance(method, str) else method


def _is_unset(value: object) -> bool:
    return value is None


class SignatureShape(Shape):
    header: Annotated[str, AfterValidator(_header_name)]
    algorithm: Algorithm = "sha256"
    encoding: Encoding = "hex"
    prefix: str = Field("", description="What stands before the signature, such as `sha256=`.")


class WebhookShape(TriggerShape):
    type: Literal["webhook"]
    secret: str | Annotated[list[str], Field(min_length=1, max_length=_MOST_SECRETS)] | None = Field(
        None, description="The name of a secret, not its value. During a rotation, a list of names."
    )
    public: bool = False
    mode: Literal["async", "sync"] = "async"
    keep: Annotated[list[Annotated[str, AfterValidator(str.lower)]], one_or_more(str)] = Field(
        [], description="Query parameters and headers to keep although their names suggest a credential."
    )
    # A plan holds these only if they are set, since a revision that is older than they are has one plan.
    sender: SenderName | None = Field(
        None, exclude_if=_is_unset, description="Whose signature is checked, and whose delivery id counts."
    )
    signature: SignatureShape | None = Field(
        None, exclude_if=_is_unset, description="How any other sender signs the body."
    )
    delivery_id: str | None = Field(
        None, exclude_if=_is_unset, description="An expression on `trigger.payload` that names the firing."
    )
    methods: Annotated[
        list[Annotated[_Method, BeforeValidator(_in_capitals)]], Field(min_length=1), one_or_more(_Method)
    ] = Field(["POST"], exclude_if=lambda methods: methods == ["POST"])

    @cached_property
    def secrets(self) -> list[str]:
        """The names, of which a caller must prove one."""
        return [self.secret] if isinstance(self.secret, str) else list(dict.fromkeys(self.secret or ()))

    @cached_property
    def signer(self) -> Sender | None:
        """The row of its `sender`, or the one that its `signature` makes."""
        if own := self.signature:
            return Sender(Scheme(Place(own.header, own.prefix), own.algorithm, own.encoding))
        return SENDERS[self.sender] if self.sender else None

    @cached_property
    def delivery_ids(self) -> tuple[str, ...]:
        if self.delivery_id is not None:
            return (self.delivery_id,)
        return self.signer.delivery_ids if self.signer else ()

    def check(self, written: Mapping[str, Any]) -> Iterator[Finding]:
        yield from self._check_access(written)
        if self.sender and self.signature:
            yield Finding(("signature",), "a webhook has a `sender` or a `signature`, not both")
        elif self.signer and "GET" in self.methods:
            message = "a signature covers only the body, so one signed GET opens the way for all"
            yield Finding(("methods",), message, "take GET by a webhook with only a `secret`", warning=True)
        if self.delivery_id is not None:
            yield from check_delivery_id(self.delivery_id, self.keep)

    def _check_access(self, written: Mapping[str, Any]) -> Iterator[Finding]:
        if self.secrets and self.public:
            yield Finding(("public",), "a webhook has a `secret` or is `public`, not both")
        elif not all(map(SECRET_NAME.fullmatch, self.secrets)):
            hint = "write `secret: HOOK`, and set MULLIGAN_SECRET_HOOK"
            yield Finding(("secret",), "`secret` must be the bare name of a secret", hint)
        elif self.secrets or written.get("secret") is not None:
            return
        elif self.signer:
            yield Finding((), "a signature cannot be checked without a secret", "name it with `secret: NAME`")
        elif not self.public:
            hint = "name one with `secret: NAME`, or let anyone start runs with `public: true`"
            yield Finding((), "a webhook needs a secret", hint)

    def is_public(self) -> bool:
        return self.public

    def facts(self, workflow: str) -> Facts:
        path, methods = f"/hooks/{workflow}/{self.id}", list[str](self.methods)
        return Facts(path=path, mode=self.mode, secret=self.secret, sender=self.sender, methods=methods)

    def summary(self, workflow: str) -> Summary:
        details: list[str] = [self.mode]
        if self.sender:
            details.append(f"signed by {self.sender}")
        elif self.signature:
            details.append(f"signed in {self.signature.header}")
        details.append(f"needs the secret {' or '.join(self.secrets)}" if self.secrets else "public")
        return Summary(
            f"{', '.join(self.methods)} {self.facts(workflow)['path']}", details=" · ".join(details)
        )
