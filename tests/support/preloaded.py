"""What every command would import or work out for itself, done once in the process that forks them."""

import pkgutil
from importlib import import_module

from mulligan.core.commands import COMMAND_TYPES
from mulligan.core.events import EVENT_TYPES
from mulligan.schemas.codec import header

for package in ("cli", "client", "consumers.audit", "log.embedded", "nodes.builtin", "projections"):
    name = f"mulligan.{package}"
    for module in pkgutil.iter_modules(import_module(name).__path__, f"{name}."):
        import_module(module.name)
for name in ("httpcore", "anyio._backends._asyncio"):
    import_module(name)
for kind in (*EVENT_TYPES.values(), *COMMAND_TYPES.values()):
    header(kind)
