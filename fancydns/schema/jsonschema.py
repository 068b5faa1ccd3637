"""JSON Schemas of the strict spelling, with no references and no nulls.

They are read off the fields, not taken from pydantic, whose schemas describe what the models hold
(seconds, parsed addresses) and not what users write.
"""

import inspect
import types
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo

from fancydns.model import durations
from fancydns.model.base import Model
from fancydns.model.config import Config, Upstream
from fancydns.model.fields import Parsed
from fancydns.model.objects import API_VERSION, KINDS
from fancydns.model.objects.parse import NAME_PATTERN

Schema = dict[str, Any]

_SIMPLE: dict[Any, Schema] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    bool: {"type": "boolean"},
    Path: {"type": "string", "minLength": 1},
    SecretStr: {"type": "string", "minLength": 1},
    datetime: {"type": "string", "format": "date-time"},
    float: {"type": ["string", "integer"], "pattern": durations.PATTERN},
}
_TEXT_MAP = {"type": "object", "additionalProperties": {"type": "string"}}


def spec_schema(kind: str) -> Schema:
    """The `spec` of a kind. A duration is the one field with two types, string and integer."""
    return _model(KINDS[kind].spec)


def object_schema(kind: str) -> Schema:
    spec = spec_schema(kind)
    name = {"type": "string", "pattern": f"^{NAME_PATTERN}$", "maxLength": 253}
    metadata = {"name": name, "namespace": {"type": "string"}, "labels": _TEXT_MAP, "annotations": _TEXT_MAP}
    return {
        "type": "object",
        "description": spec["description"],
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "properties": {
            "apiVersion": {"type": "string", "enum": [API_VERSION]},
            "kind": {"type": "string", "enum": [kind]},
            "metadata": {"type": "object", "required": ["name"], "properties": metadata},
            "spec": spec,
        },
    }


def config_schema() -> Schema:
    return _model(Config)


def _model(model: type[Model]) -> Schema:
    own_first = [name for base in model.__mro__ for name in inspect.get_annotations(base)]
    fields = {name: model.model_fields[name] for name in own_first if name in model.model_fields}
    schema: Schema = {"type": "object", "additionalProperties": False}
    if model.__doc__:
        schema["description"] = inspect.cleandoc(model.__doc__)
    if required := [field.alias or name for name, field in fields.items() if field.is_required()]:
        schema["required"] = required
    return schema | {"properties": {field.alias or name: _field(field) for name, field in fields.items()}}


def _field(field: FieldInfo) -> Schema:
    schema = _type(field.annotation, [field]) | {"description": field.description}
    default = field.default
    if field.is_required() or field.default_factory or default in (None, (), {}, ""):
        return schema
    if isinstance(default, float):
        default = durations.format_duration(default)
    return schema | {"default": list(default) if isinstance(default, tuple) else default}


def _type(annotation: Any, metadata: Iterable[Any] = ()) -> Schema:
    origin, arguments = get_origin(annotation), get_args(annotation)
    marks = [mark for item in metadata for mark in (item.metadata if isinstance(item, FieldInfo) else [item])]
    if origin is Annotated:
        return _type(arguments[0], [*arguments[1:], *marks])
    if parsed := next((mark for mark in marks if isinstance(mark, Parsed)), None):
        return {"type": "string", **({"pattern": parsed.pattern} if parsed.pattern else {"minLength": 1})}
    if origin in (Union, types.UnionType):
        return _type(arguments[0], marks)
    schema = _bare_type(annotation)
    limits = {"ge": "minimum", "le": "maximum", "min_length": "minItems" if origin is tuple else "minLength"}
    return schema | {
        key: getattr(mark, name) for mark in marks for name, key in limits.items() if hasattr(mark, name)
    }


def _bare_type(annotation: Any) -> Schema:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin is tuple:
        return {"type": "array", "items": _type(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": _type(arguments[1])}
    if annotation is Any:
        return {"type": "object"}
    if annotation is Upstream:
        return _model(Upstream.mapping_form()) | {"type": ["string", "object"]}
    return dict(_SIMPLE[annotation]) if annotation in _SIMPLE else _model(annotation)
