"""JSON Schemas for editors."""

from fancydns.model.objects import API_VERSION, KINDS
from fancydns.schema.jsonschema import Schema, config_schema, object_schema

_DRAFT = "http://json-schema.org/draft-07/schema#"


def objects_for_editors() -> Schema:
    """One document of a bundle, in the strict spelling, so that what passes here also suits a cluster."""
    return {"$schema": _DRAFT, "title": "fancy-dns object", **_document("#")}


def config_for_editors() -> Schema:
    schema = _loose(config_schema())
    objects = schema["properties"]["objects"]
    schema["properties"]["objects"] = {
        "description": objects["description"],
        "type": ["array", "null"],
        "items": {"$ref": "#/definitions/object"},
    }
    definitions = {"object": _document("#/definitions/object")}
    return {"$schema": _DRAFT, "title": "fancy-dns config", **schema, "definitions": definitions}


def _document(itself: str) -> Schema:
    cases = [
        {
            "if": {"required": ["kind"], "properties": {"kind": {"const": kind}}},
            "then": _nullable(object_schema(kind)),
        }
        for kind in KINDS
    ]
    return {
        "type": "object",
        "required": ["apiVersion", "kind"],
        "properties": {"items": {"type": "array", "items": {"$ref": itself}}},
        "if": {"properties": {"apiVersion": {"const": API_VERSION}}},
        "then": {"properties": {"kind": {"enum": list(KINDS)}}, "allOf": cases},
    }


def _nullable(schema: Schema) -> Schema:
    """An optional field may be null."""
    if "items" in schema:
        return schema | {"items": _nullable(schema["items"])}
    if "properties" not in schema:
        return schema
    fields = {key: _nullable(field) for key, field in schema["properties"].items()}
    required = schema.get("required", ())
    return schema | {
        "properties": {key: field if key in required else _or_null(field) for key, field in fields.items()}
    }


def _or_null(schema: Schema) -> Schema:
    types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    return (
        schema | {"type": [*types, "null"]} | ({"enum": [*schema["enum"], None]} if "enum" in schema else {})
    )


def _loose(schema: Schema) -> Schema:
    """The config is never sent to a cluster: a variable may stand for any value, and one item for a list."""
    notes = {key: schema[key] for key in ("description", "default") if key in schema}
    rest = {key: value for key, value in schema.items() if key not in notes}
    if "properties" in rest:
        fields = {key: _loose(field) for key, field in rest["properties"].items()}
        return notes | _or_null(rest) | {"properties": fields}
    if isinstance(rest.get("additionalProperties"), dict):
        return notes | _or_null(rest) | {"additionalProperties": _loose(rest["additionalProperties"])}
    if "items" in rest:
        item = _loose(rest["items"])
        return notes | {"anyOf": [rest | {"items": item}, item]}
    if rest["type"] == "string" and rest.keys().isdisjoint({"enum", "pattern"}):
        return notes | _or_null(rest)
    return notes | {"anyOf": [_or_null(rest), {"type": "string", "pattern": r"\$\{"}]}
