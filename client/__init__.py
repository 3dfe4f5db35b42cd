"""Settings, the wiring of the parts, and the operations that every front end shares."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .client import Client
    from .pages import every
    from .service import Service
    from .settings import Settings

__all__ = ["Client", "Service", "Settings", "every"]

_MODULES = {"Client": ".client", "Service": ".service", "Settings": ".settings", "every": ".pages"}


def __getattr__(name: str) -> Any:
    # A command that needs only one module of this package should not wait for the others to load.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
