"""How each filter and test is called, going by its function."""

from inspect import Parameter, signature

from . import closures  # noqa: F401 (fills the registers)
from .filters.registers import ABSENT, FILTERS, TESTS, Register

_WORDS = {"None": "null", "True": "true", "False": "false"}


def of_filters() -> dict[str, str]:
    return _signatures(FILTERS)


def of_tests() -> dict[str, str]:
    return _signatures(TESTS)


def _signatures(register: Register) -> dict[str, str]:
    """By name. A sign such as `==` is no name, and serves only as an argument of `select`."""
    found = {}
    for name in sorted(filter(str.isidentifier, register)):
        _scope, _value, *parameters = signature(register[name]).parameters.values()
        found[name] = f"{name}({', '.join(map(_spelled, parameters))})" if parameters else name
    return found


def _spelled(parameter: Parameter) -> str:
    if parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
        return f"{parameter.name}…"
    if parameter.default is Parameter.empty:
        return parameter.name
    if parameter.default is ABSENT:
        return f"[{parameter.name}]"
    return f"{parameter.name}={_WORDS.get(repr(parameter.default), repr(parameter.default))}"
