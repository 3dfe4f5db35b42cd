"""The JSON Schema of workflows and files of connections, for editors. `validate` checks more than it can."""

import re
from contextlib import suppress
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from ..nodes.catalog import Catalog
from ..nodes.interface import NodeType
from ..triggers import KINDS
from ..triggers.keys import NAME_SCHEMA
from .document import NODE_LIMIT
from .shapes import ConnectionShape, EdgeShape, NodeShape, WorkflowShape
from .written import ANY_CONNECTION

Schema = dict[str, Any]

_EXPRESSION = {"type": "string", "pattern": r"\$\{\{", "description": "An expression, ${{ … }}"}
_NUMBER_AS_TEXT = {"type": "string", "pattern": r"^[-+]?[0-9.]+$"}


class _Generator(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        """A plugin's field of a type with no JSON Schema takes anything."""
        return {}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _reference(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def workflow_schema(catalog: Catalog) -> Schema:
    models = [
        (model, "validation") for model in (WorkflowShape, NodeShape, EdgeShape, ConnectionShape, *KINDS)
    ]
    definitions: Schema = models_json_schema(models, schema_generator=_Generator)[1]["$defs"]  # type: ignore[arg-type]
    root = definitions.pop(WorkflowShape.__name__)
    keys = root["properties"]
    keys["nodes"].update(items=_reference(NodeShape.__name__), maxItems=NODE_LIMIT)
    keys["edges"] = {"type": ["array", "null"], "items": _reference(EdgeShape.__name__)}
    any_trigger = {"anyOf": [_reference(model.__name__) for model in KINDS]}
    keys["triggers"] = {"type": ["array", "null"], "items": any_trigger}

    declared = [node for node in map(catalog.get, catalog.slugs()) if node]
    by_slug = [_when_slug(node, definitions) for node in declared]
    definitions["Configs"] = {"allOf": by_slug}
    for name in ("NodeShape", "StepShape", "ReconcileShape"):
        definitions[name]["properties"]["nodeSlug"]["enum"] = [node.slug for node in declared]
        definitions[name]["allOf"] = [_reference("Configs")]
    keys["connections"] = _connections(definitions)
    of_a_workflow = {"required": root.pop("required")}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **root,
        "title": "Mulligan workflow",
        "description": "A workflow with its nodes, edges and triggers, or else only `connections`.",
        "if": {"required": ["connections"]},
        "then": {"propertyNames": {"enum": ["$schema", "connections"]}},
        "else": of_a_workflow,
        "$defs": definitions,
    }


def _connections(definitions: Schema) -> Schema:
    """`auth` and `headers` are those of http-request."""
    [request] = (rule["then"] for rule in definitions["Configs"]["allOf"] if _slug_of(rule) == "http-request")
    keys = request["properties"]["config"]["properties"]
    definitions[ConnectionShape.__name__]["properties"] |= {key: keys[key] for key in ("auth", "headers")}
    return {
        "type": "object",
        "description": "Connections by name, in a file that holds nothing else.",
        "propertyNames": NAME_SCHEMA,
        "additionalProperties": _reference(ConnectionShape.__name__),
        "minProperties": 1,
    }


def _slug_of(rule: Schema) -> str:
    return str(rule["if"]["properties"]["nodeSlug"]["const"])


def _when_slug(node: NodeType, definitions: Schema) -> Schema:
    """The rule for one type of node. The definitions of its config are added to `definitions`."""
    prefix = re.sub(r"[^\w.-]", "..", node.slug)
    template = f"#/$defs/{prefix}.{{model}}"
    config = node.config.model_json_schema(ref_template=template, schema_generator=_Generator)
    definitions.update({f"{prefix}.{name}": _relaxed(part) for name, part in config.pop("$defs", {}).items()})
    config = _relaxed(config) | {"description": node.description}
    if node.config.model_config.get("extra") != "allow" and "properties" in config:
        config["additionalProperties"] = False
    if node.role == "loop":
        config.setdefault("properties", {})["label"] = {"type": "string"}
    then: Schema = {"properties": {"config": config}}
    required, supplied = config.pop("required", []), _supplied_by_connections(node)
    config["type"] = ["object", "null"]
    then |= {
        "if": {"required": ["connection"]},
        "then": _requiring([key for key in required if key not in supplied]),
        "else": _requiring(required),
    }
    return {"if": {"properties": {"nodeSlug": {"const": node.slug}}, "required": ["nodeSlug"]}, "then": then}


def _requiring(keys: list[str]) -> Schema:
    return (
        {"required": ["config"], "properties": {"config": {"type": "object", "required": keys}}}
        if keys
        else {}
    )


def _supplied_by_connections(node: NodeType) -> set[str]:
    with suppress(Exception):  # a plugin's function need not expect an empty config
        return set(node.on_connection({}, ANY_CONNECTION)) if node.on_connection else set()
    return set()


def _relaxed(schema: Schema) -> Schema:
    """The schema, with an expression allowed for each value inside."""
    result = {key: part for key, part in schema.items() if key not in ("oneOf", "discriminator")}
    for key in ("properties", "patternProperties"):
        if key in schema:
            result[key] = {name: _or_expression(part) for name, part in schema[key].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            result[key] = _or_expression(schema[key])
    if "prefixItems" in schema:
        result["prefixItems"] = [_or_expression(part) for part in schema["prefixItems"]]
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        result["anyOf"] = [_relaxed(branch) for branch in branches]
    # A config takes a number for text, and digits in quotes for a number.
    if schema.get("type") == "string":
        result["type"] = ["string", "number"]
    if schema.get("type") in ("integer", "number"):
        return {"anyOf": [result, _NUMBER_AS_TEXT]}
    return result


def _or_expression(schema: Schema) -> Schema:
    notes: Schema = {key: schema[key] for key in ("description", "default") if key in schema}
    rules = {key: part for key, part in schema.items() if key not in notes}
    return {**notes, "anyOf": [_relaxed(rules), _EXPRESSION]} if rules else notes
