"""The registers of filters, tests and methods. Each function takes the scope, the value and its arguments."""

from collections.abc import Callable
from typing import Any, TypeVar

from ...core.spelling import did_you_mean

Function = Callable[..., Any]
_Registered = TypeVar("_Registered", bound=Function)

ABSENT: Any = object()  # for an argument that may be given as null


class Register(dict[str, Function]):
    def __init__(self, noun: str) -> None:
        super().__init__()
        self.noun = noun

    def add(self, *names: str) -> Callable[[_Registered], _Registered]:
        def register(function: _Registered) -> _Registered:
            self.update(dict.fromkeys(names, function))
            return function

        return register

    def unknown(self, name: str) -> tuple[str, str | None]:
        """A message and a suggestion."""
        return f"there is no {self.noun} '{name}'", did_you_mean(name, self)


FILTERS = Register("filter")
TESTS = Register("test")
METHODS = Register("method")
