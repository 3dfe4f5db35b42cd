"""The catalog for people and for tools. Run as a program, it prints the page docs/reference/nodes.md."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ..core.errors import RefusedError
from ..core.spelling import did_you_mean
from .catalog import ALIASES, BUILT_IN, Catalog
from .interface import NodeType
from .plain import is_plain

_INTRODUCTION = """\
# Node reference

<!-- Generated: python -m mulligan.nodes.reference > docs/reference/nodes.md -->

`mulligan nodes SLUG` prints the same facts, also for [your own nodes](../guides/writing-nodes.md).
A step that is not safe to repeat gets one attempt, unless it has an `idempotencyKey` or `repeatable: true`.
"""
_SHARED = ("auth", "sftp", "s3")  # keys whose members are the same for every node that has them
_TYPES = {"string": "text", "boolean": "true or false", "array": "list"}


def describe_catalog(catalog: Catalog) -> list[dict[str, Any]]:
    return [describe_node(catalog, slug) for slug in catalog.slugs()]


def describe_node(catalog: Catalog, slug: str) -> dict[str, Any]:
    """A node as JSON. `repeatable` is null, and `portsFromConfig` true, where the config decides."""
    declared = catalog.get(slug)
    if declared is None or declared.hidden:
        hint = did_you_mean(slug, catalog.slugs()) or "`mulligan nodes` lists them"
        raise RefusedError(f"there is no node {slug!r}; {hint}", "not-found")
    schema = declared.config.model_json_schema()
    return {
        "slug": slug,
        "version": declared.version,
        "aliasOf": ALIASES.get(slug),
        "summary": " ".join(declared.description.partition("\n\n")[0].split()),
        "description": declared.description,
        "ports": list(declared.ports_for({})),
        "portsFromConfig": callable(declared.ports),
        "timeoutSeconds": declared.timeout_seconds,
        "repeatable": None if callable(declared.repeatable) else declared.repeatable,
        "idempotencyKey": declared.passes_key,
        "plain": is_plain(declared),
        "config": list(_keys(declared, schema, schema.get("$defs", {}), ())),
        "schema": schema,
    }


def _keys(
    declared: NodeType, schema: dict[str, Any], definitions: dict[str, Any], path: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    for name, member in schema.get("properties", {}).items():
        mark = declared.mark_at((*path, name))
        is_expression = mark and mark.kind == "deferred" and "type" not in member
        yield {
            "key": ".".join((*path, name)),
            "type": "expression" if is_expression else _type(member, definitions),
            "required": name in schema.get("required", ()),
            "default": member.get("default"),
            "description": " ".join(member.get("description", "").split()),
        }
        for choice in member.get("anyOf", [member]):
            if "$ref" in choice and len(path) < 3:
                yield from _keys(declared, _defined(choice, definitions), definitions, (*path, name))


def _defined(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    return definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _type(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    schema = _defined(schema, definitions)
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    if "anyOf" in schema:
        choices = (_type(choice, definitions) for choice in schema["anyOf"] if choice.get("type") != "null")
        return " or ".join(dict.fromkeys(choices))
    kind = str(schema.get("type", "any"))
    if "minimum" in schema and "maximum" in schema:
        return f"{kind}, {schema['minimum']:,} to {schema['maximum']:,}"
    return _TYPES.get(kind, kind)


def reference_page() -> str:
    catalog = Catalog()
    nodes = [describe_node(catalog, slug) for slug in BUILT_IN]
    lines = [
        _INTRODUCTION,
        "| Node | Ports | Timeout | Safe to repeat | Takes `idempotencyKey` |",
        "| --- " * 5 + "|",
    ]
    for each in nodes:
        ports = ["from its config"] * each["portsFromConfig"] + [f"`{port}`" for port in each["ports"]]
        repeats = {True: "yes", False: "no", None: "depends on its config"}[each["repeatable"]]
        declared = catalog.get(each["slug"])
        timeout = "" if declared and declared.inline else f"{each['timeoutSeconds']:g} s"
        link = f"[`{each['slug']}`](#{each['slug']})"
        lines.append(_row(link, ", ".join(ports) or "none", timeout, repeats, "yes" * each["idempotencyKey"]))
    aliases = " and ".join(f"`{alias}`" for alias in ALIASES)
    lines += ["", f"{aliases} are other names for those built-ins, with a default timeout of 600 s."]
    shared: dict[str, dict[str, Any]] = {name: {} for name in _SHARED}
    for each in nodes:
        own = []
        for key in each["config"]:
            name, _, member = key["key"].partition(".")
            if name not in shared:
                own.append(key)
            elif member:
                shared[name][member] = key
            else:
                own.append({**key, "type": f"[object](#the-{name}-keys)"})
        own.sort(key=lambda key: key["key"] in shared)
        lines += ["", f"## {each['slug']}", "", each["description"], *_table(own)]
    for name, members in shared.items():
        lines += ["", f"## The `{name}` keys", *_table(members.values())]
    return "\n".join(lines) + "\n"


def _table(keys: Iterable[dict[str, Any]]) -> list[str]:
    rows = []
    for key in keys:
        default = "" if key["default"] is None else f"`{json.dumps(key['default'])}`"
        default = "required" if key["required"] else default
        rows.append(_row(f"`{key['key']}`", key["type"], default, key["description"]))
    return rows and ["", "| Key | Type | Default | Meaning |", "| --- " * 4 + "|", *rows]


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(reference_page(), end="")
