"""A node's config, and the marks that say how the expressions in a field are treated."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

RawConfig = Mapping[str, Any]
"""A config as the author wrote it: not validated, and with its expressions still text."""
ConfigPath = tuple[str | int, ...]


class Config(BaseModel):
    """A base for a node's config: keys are camelCase, and a field's docstring is its description."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )


@dataclass(frozen=True, slots=True)
class Mark:
    """In a field's `Annotated`, says how the expressions anywhere inside that field are treated.

    `url` and `path`: values land in a URL or a file path, and are kept from changing its structure.
    `literal`: expressions are refused. `deferred`: the field reaches the node as written, and the node calls
    `Context.evaluate`, giving the extra `names`.
    """

    kind: Literal["url", "path", "literal", "deferred"]
    names: tuple[str, ...] = ()


Url = Annotated[str, Mark("url")]
FilePath = Annotated[str, Mark("path")]
LiteralText = Annotated[str, Mark("literal")]


def marks_in(
    annotation: Any, path: tuple[str, ...] = (), enclosing: tuple[type, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Mark]]:
    origin = get_origin(annotation)
    if isinstance(annotation, Mark):
        yield path, annotation
    elif origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if annotation not in enclosing:
            for name, info in annotation.model_fields.items():
                for part in (*info.metadata, info.annotation):
                    yield from marks_in(part, (*path, info.alias or name), (*enclosing, annotation))
    else:
        contains = origin is not Annotated and isinstance(origin, type) and issubclass(origin, Iterable)
        for argument in get_args(annotation):
            yield from marks_in(argument, (*path, "*") if contains else path, enclosing)
