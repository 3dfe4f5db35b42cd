"""Makes frozen dataclasses quick to build. A step builds half a dozen of them."""

from dataclasses import MISSING, fields
from typing import Any


def build_quickly(*kinds: Any) -> None:
    """Give each class an `__init__` that fills the instance as one of an unfrozen subclass.

    The usual one goes round the freeze once for each field, and takes three times as long.
    """
    for kind in kinds:
        members = fields(kind)
        if len(members) < 3 or any(member.default_factory is not MISSING for member in members):
            continue
        thaw = {"__slots__": (), "__setattr__": object.__setattr__, "__delattr__": object.__delattr__}
        scope: dict[str, Any] = {
            "set_frozen": object.__setattr__,
            "unfrozen": type("Unfrozen", (kind,), thaw),
        }
        names = [member.name for member in members]
        lines = [
            f"def __init__(self, {'*, ' * bool(members[0].kw_only)}{', '.join(names)}):",
            "own = type(self)",
            "set_frozen(self, '__class__', unfrozen)",
            *(f"self.{name} = {name}" for name in names),
            "self.__class__ = own",
        ]
        exec("\n    ".join(lines), scope)
        quick, usual = scope["__init__"], kind.__init__
        for attribute in ("__defaults__", "__kwdefaults__", "__qualname__"):
            setattr(quick, attribute, getattr(usual, attribute))
        kind.__init__ = quick
