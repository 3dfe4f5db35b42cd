"""Finds the types of event and of command, so that defining one is enough."""

from collections.abc import Mapping
from typing import TypeVar

_Base = TypeVar("_Base")


def leaves(base: type[_Base], namespace: Mapping[str, object]) -> dict[str, type[_Base]]:
    """The subclasses in the namespace that have none of their own there, by name."""
    kinds = [each for each in namespace.values() if isinstance(each, type) and issubclass(each, base)]
    parents = {parent for kind in kinds for parent in kind.__bases__}
    return {kind.__name__: kind for kind in kinds if kind not in parents}
