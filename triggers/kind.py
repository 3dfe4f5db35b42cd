"""What a kind of trigger declares."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..core.plan import Trigger
from ..nodes.interface import Finding
from .keys import Name, Shape


class Summary(NamedTuple):
    """A trigger in the console. It is called by its `code` and `aside`, else `seconds`, else its type."""

    code: str | None = None
    aside: str | None = None
    seconds: float | None = None
    details: str | None = None


class TriggerShape(Shape):
    """A kind adds its keys, and narrows `type` to a `Literal`.

    Plans store the keys, and are read back through the kind. So a key that it gains needs a default.
    """

    id: Name
    description: str | None = None
    type: str

    def check(self, written: Mapping[str, Any]) -> Iterable[Finding]:
        """What the types cannot say. A key `written` wrongly has been reported, and has its default."""
        return ()

    def is_public(self) -> bool:
        """Whether anyone can fire it."""
        return False

    def facts(self, workflow: str) -> Mapping[str, object]:
        """What JSON shows of it. A kind returns a `TypedDict`, which goes into the OpenAPI document."""
        raise NotImplementedError

    def summary(self, workflow: str) -> Summary:
        return Summary()

    def compiled(self) -> Trigger:
        config = self.model_dump_json(by_alias=True, exclude=set(TriggerShape.model_fields))
        return Trigger(self.id, self.type, config, self.is_public())

    def described(self, workflow: str) -> dict[str, Any]:
        return {"id": self.id, "type": self.type, **self.facts(workflow)}
