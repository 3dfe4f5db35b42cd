"""The installed nodes by slug: built-ins, which are imported on first use, and users' own."""

import json
import os
import sys
import traceback
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from importlib.metadata import entry_points
from types import ModuleType

from ..core.errors import RefusedError
from ..core.plan import Action
from .interface import NodeType

_MODULES = {
    "flow": ("set", "check", "switch", "merge", "wait", "for-each", "run-workflow"),
    "signals": ("wait-for-signal",),
    "remembering": ("set-state", "skip-seen"),
    "errors": ("throw", "stop-and-error", "rollback", "commit", "ignore", "resume", "break"),
    "respond": ("respond",),
    "http.single": ("http-request",),
    "http.polling": ("poll",),
    "http.pages": ("paginate",),
    "files.nodes": ("list-files", "read-file", "write-file", "move-file", "copy-file", "delete-file"),
    "csv": ("read-csv", "write-csv"),
    "excel": ("read-excel",),
    "xml": ("read-xml",),
    "email.delivery": ("send-email",),
    "sql.query": ("sql",),
    "kafka": ("kafka-publish",),
    "ai": ("ai-prompt",),
}
BUILT_IN = {slug: module for module, slugs in _MODULES.items() for slug in slugs}
_HIDDEN = {"files": "files.transactions"}  # by what stands before the slash
ALIASES = {"revenexx:http-request": "http-request", "revenexx:stop-and-error": "stop-and-error"}
_ALIAS_TIMEOUT_SECONDS = 600.0


class Catalog:
    def __init__(self, nodes: Iterable[NodeType] = ()) -> None:
        self._own: dict[str, NodeType] = {}
        for declared in nodes:
            slug, module = declared.slug, declared.function.__module__
            if ":" not in slug or slug in ALIASES:
                message = f"the node {slug!r} in {module} needs a slug of its own, such as 'acme:stock'"
                raise RefusedError(message, "bad-node")
            first = self._own.setdefault(slug, declared)
            if first is not declared:
                places = " and ".join(
                    f"{each.function.__module__}.{each.function.__name__}" for each in (first, declared)
                )
                raise RefusedError(f"the node {slug!r} is declared twice: by {places}", "bad-node")
        self._known = dict(self._own)
        self.in_workers = frozenset(
            slug for slug, declared in self._own.items() if not (declared.is_async or declared.inline)
        )

    def get(self, slug: str) -> NodeType | None:
        """The node with this slug. A hidden built-in has the slug `family/name`."""
        if slug not in self._known:
            if slug in ALIASES and (original := self.get(ALIASES[slug])):
                self._known[slug] = replace(original, slug=slug, timeout_seconds=_ALIAS_TIMEOUT_SECONDS)
            elif name := BUILT_IN.get(slug) or _HIDDEN.get(slug.rpartition("/")[0]):
                module = import_module(f".builtin.{name}", __package__)
                self._known.update((declared.slug, declared) for declared in declared_in(module))
        return self._known.get(slug)

    def is_loaded(self, slug: str) -> bool:
        """Whether `get` finds the node without an import."""
        return slug in self._known

    def slugs(self) -> list[str]:
        """Every slug that a workflow file may name. This imports nothing."""
        return [*BUILT_IN, *ALIASES, *sorted(self._own)]


def is_built_in(slug: str) -> bool:
    return slug in BUILT_IN or slug in ALIASES


def stops_run(action: Action) -> bool:
    return ALIASES.get(action.slug, action.slug) == "stop-and-error"


def uses_input(action: Action) -> bool:
    """Whether it may work on its step's input, though no expression reads that."""
    if action.slug == "run-workflow":
        return "input" not in json.loads(action.config)
    return not is_built_in(action.slug)


def declared_in(module: ModuleType) -> list[NodeType]:
    return [member for member in vars(module).values() if isinstance(member, NodeType)]


def load_catalog(modules: str | Iterable[str] = ()) -> Catalog:
    """The built-ins, the nodes of installed plugins, and those of `modules`, which may be comma-separated."""
    names = [name.strip() for name in (modules.split(",") if isinstance(modules, str) else modules)]
    found: list[NodeType] = []
    for entry in entry_points(group="mulligan.nodes"):
        found += _load(entry.module, entry.attr, f"the plugin {entry.name!r}")
    for name in filter(None, names):
        # Last on the path, so that a stray file in this folder cannot stand in for a library.
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        found += _load(name.removesuffix(".py").removeprefix("./").replace("/", "."), None, "MULLIGAN_NODES")
    return Catalog(declared for declared in found if not declared.function.__module__.startswith(_OURS))


_OURS = f"{__package__}.builtin."


def _load(name: str, attribute: str | None, source: str) -> list[NodeType]:
    try:
        module = import_module(name)
        members = [getattr(module, attribute)] if attribute else declared_in(module)
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.name == "<module>" and not frame.filename.startswith("<")
        ]
        place = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
        message = f"{source}: cannot import {name}{place}: {type(error).__name__}: {error}"
        raise RefusedError(message, "bad-node") from error
    if not members or not all(isinstance(member, NodeType) for member in members):
        origin = getattr(module, "__file__", None) or "a folder"
        raise RefusedError(f"{source}: {name} ({origin}) declares no node with @node(...)", "bad-node")
    return members
