"""What the API takes. An unknown key is refused, lest a mistyped filter select everything."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from ...client.client import Client
from ...client.filters import instant_of
from ...client.shapes import Edit
from ...core import exact_json
from ...core.clock import Instant
from ...nodes.compiler import Compiled
from ...projections.paging import PAGE_LIMIT


class _ExactRequest(Request):
    async def json(self) -> Any:
        return exact_json.loads(await self.body())


class ExactRoute(APIRoute):
    """A route that takes users' data, whose numbers keep their digits."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_exactly(request: Request) -> Response:
            return await handle(_ExactRequest(request.scope, request.receive))

        return handle_exactly


def _split(values: list[str]) -> list[str]:
    return [word.strip() for value in values for word in value.split(",")]


Words = Annotated[list[str], AfterValidator(_split), Field(description="Repeated, or with commas.")]
When = Annotated[str | None, Field(description="A date, a time, or an age such as 12h or 7d.")]
Number = Annotated[int, Field(ge=0, lt=2**53)]
Limit = Annotated[int, Field(ge=1, le=PAGE_LIMIT)]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel)


class Paging(Keys):
    limit: Limit = 50
    cursor: str | None = Field(default=None, description="That of the page before.")


class Order(Keys):
    reason: str | None = Field(default=None, description="Why, for the history.")


class NamedText(Keys):
    text: str
    filename: str = Field(default="workflow", max_length=1000, description="Only a name for messages.")


Source = Annotated[str | NamedText, Field(description="The text of a workflow file, in YAML or JSON.")]


class Changes(Keys):
    """A key that is given counts, also if it is null."""

    input: Any = Field(default=None, description="Replaces the step's input.")
    item: Any = Field(default=None, description="Replaces the bundle's item.")
    output: Any = Field(default=None, description="Skips the step, with this output.")


class Correction(Order):
    definition: Source | None = None
    same_revision: bool = False
    edit: Changes = Changes()
    force: bool = Field(default=False, description="Repeat a once-only step that may have taken effect.")

    async def arguments(self, client: Client) -> dict[str, Any]:
        edit: Edit = {key: getattr(self.edit, key) for key in self.edit.model_fields_set}  # type: ignore[assignment]
        return {
            "definition": None if self.definition is None else await compiled(client, self.definition),
            "same_revision": self.same_revision,
            "edit": edit,
            "force": self.force,
            "reason": self.reason,
        }


def named(source: Source) -> NamedText:
    return NamedText(text=source) if isinstance(source, str) else source


async def compiled(client: Client, source: Source) -> Compiled:
    source = named(source)
    return await client.compile_text(source.text, source.filename)


def instant(when: When) -> Instant | None:
    return None if when is None else instant_of(when)


def statuses(words: list[str], default: tuple[str, ...] = ()) -> tuple[str, ...]:
    return () if "all" in words else tuple(words) or default
