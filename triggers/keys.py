"""What the keys of a workflow file are declared with, for triggers and for the compiler."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema
from pydantic.alias_generators import to_camel

SECRET_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}")
_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$"


def name_fault(name: str) -> str | None:
    rule = "must be 1 to 100 of A-Z, a-z, 0-9, '_', '-' and '.', and not begin with '-' or '.'"
    return None if re.fullmatch(_NAME, name) else rule


def _safe_name(name: str) -> str:
    if fault := name_fault(name):
        raise ValueError(fault)
    return name


NAME_SCHEMA = {"type": "string", "pattern": _NAME}
Name = Annotated[str, AfterValidator(_safe_name), WithJsonSchema(NAME_SCHEMA)]


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True, defer_build=True)


def one_or_more(item: Any) -> BeforeValidator:
    """Lets a list of one text be written as that text."""
    return BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=item | list[item]
    )
