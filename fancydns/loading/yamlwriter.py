"""Writes JSON values as YAML that this program and kubectl read alike.

ruamel.yaml's writer follows YAML 1.2 and leaves `no` bare, which kubectl reads as false; it also
needs seconds for a large zone.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_WIDTH = 100
_SAFE = re.compile(r"[A-Za-z_/][\w./-]*|[0-9]+(\.[0-9]+){3}(/[0-9]+)?|[0-9]+[smhdw]", re.ASCII)
_WORDS = frozenset({"y", "n", "yes", "no", "on", "off", "true", "false", "null"})


def dump_documents(documents: Iterable[Any]) -> str:
    return "---\n".join("".join(f"{line}\n" for line in _block(document, "")) for document in documents)


def _block(value: Any, indent: str) -> Iterator[str]:
    if isinstance(value, Mapping) and value:
        for key, item in value.items():
            head = f"{indent}{_scalar(str(key))}:"
            if (short := _inline(item, _WIDTH - len(head), mappings=False)) is not None:
                yield f"{head} {short}"
            else:
                yield head
                yield from _block(item, indent + "  ")
    elif isinstance(value, list | tuple) and value:
        for item in value:
            if (short := _inline(item, _WIDTH - len(indent), mappings=True)) is not None:
                yield f"{indent}- {short}"
            else:
                first, *rest = _block(item, indent + "  ")
                yield f"{indent}- {first.lstrip(' ')}"
                yield from rest
    else:
        yield indent + _flow(value)


def _inline(value: Any, room: int, *, mappings: bool) -> str | None:
    """The value on one line, if it is small and flat enough to read well there."""
    if not value or not isinstance(value, Mapping | list | tuple):
        return _flow(value)
    is_mapping = isinstance(value, Mapping)
    items = value.values() if isinstance(value, Mapping) else value
    if (is_mapping and not mappings) or len(value) > room or any(isinstance(item, Mapping) for item in items):
        return None
    text = _flow(value)
    return text if len(text) < room else None


def _flow(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_scalar(str(key))}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    return _scalar(value) if isinstance(value, str) else json.dumps(value)


def _scalar(text: str) -> str:
    if _SAFE.fullmatch(text) and text.lower() not in _WORDS:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in quoted)
