"""A trigger that fires on an HTTP request. `web/webhooks/` fires it."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, TypedDict

from pydantic import AfterValidator, Field

from ..nodes.interface import Finding
from .keys import SECRET_NAME, one_or_more
from .kind import Summary, TriggerShape


class Facts(TypedDict):
    path: str
    mode: str
    secret: str | None


class WebhookShape(TriggerShape):
    type: Literal["webhook"]
    secret: str | None = Field(None, description="The name of a secret, not its value.")
    public: bool = False
    mode: Literal["async", "sync"] = "async"
    keep: Annotated[list[Annotated[str, AfterValidator(str.lower)]], one_or_more(str)] = Field(
        [], description="Query parameters and headers to keep although their names suggest a credential."
    )

    def check(self, written: Mapping[str, Any]) -> Iterator[Finding]:
        if self.secret is None and not self.public:
            hint = "name one with `secret: NAME`, or let anyone start runs with `public: true`"
            yield Finding((), "a webhook needs a secret", hint)
        elif self.secret is not None and self.public:
            yield Finding(("public",), "a webhook has a `secret` or is `public`, not both")
        elif self.secret is not None and not SECRET_NAME.fullmatch(self.secret):
            hint = "write `secret: HOOK`, and set MULLIGAN_SECRET_HOOK"
            yield Finding(("secret",), "`secret` must be the bare name of a secret", hint)

    def is_public(self) -> bool:
        return self.public

    def facts(self, workflow: str) -> Facts:
        return {"path": f"/hooks/{workflow}/{self.id}", "mode": self.mode, "secret": self.secret}

    def summary(self, workflow: str) -> Summary:
        access = f"needs the secret {self.secret}" if self.secret else "public"
        return Summary(f"POST {self.facts(workflow)['path']}", details=f"{self.mode} · {access}")
