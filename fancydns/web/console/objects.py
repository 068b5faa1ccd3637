"""The object routes of the console's API. Reads come from the store, so that they carry its versions."""

import json
from typing import Any

from bottle import HTTPResponse

from fancydns.model.objects import API_VERSION, KINDS, Kind
from fancydns.web.editing import changes
from fancydns.web.editing.store import Document
from fancydns.web.errors import ApiError
from fancydns.web.jsonapp import json_reply
from fancydns.web.pages.catalog import Entry, catalog_of
from fancydns.web.pages.visit import Site


def read(site: Site, plural: str | None = None, name: str | None = None) -> Document:
    items: list[Document] = []
    for kind in [_kind(plural)] if plural else KINDS.values():
        catalog = catalog_of(site, kind, name)
        if (catalog.outage or not site.store) and len(catalog.failures) == len(site.resolvers.names):
            raise ApiError(503, catalog.outage) if catalog.outage else next(iter(catalog.failures.values()))
        items += map(_with_status, catalog.entries)
    if name and not items:
        raise ApiError(404, f"there is no {kind.name}/{name}")
    return items[0] if name else {"items": items}


def put(site: Site, who: str, plural: str, name: str, body: bytes) -> HTTPResponse:
    kind = _kind(plural)
    try:
        given = json.loads(body)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise ApiError(400, "the body is not a JSON object")
    # The URL has said what the object is, so the body need not.
    document = {"apiVersion": API_VERSION, "kind": kind.name, "metadata": {}} | given
    if isinstance(document["metadata"], dict):
        document["metadata"].setdefault("name", name)
    new = changes.checked(document, kind, name)
    version = new.metadata.get("resourceVersion")
    stored, created = changes.save(site.writable_store(), new, str(version) if version else None, who)
    return json_reply(
        _with_status(Entry(stored.document, stored.source, stored.version)), 201 if created else 200
    )


def delete(site: Site, who: str, plural: str, name: str, version: str | None) -> dict[str, Any]:
    kind = _kind(plural)
    changes.delete(site.writable_store(), kind, name, version, who)
    return {"deleted": f"{kind.name}/{name}"}


def _with_status(entry: Entry) -> Document:
    status = {
        "source": entry.source,
        "editable": entry.version is not None,
        "shadowed": any(caution.label == "Shadowed" for caution in entry.cautions),
        "notes": [f"{caution.title} {caution.detail}" for caution in entry.cautions],
    }
    return entry.document | {"status": status}


def _kind(plural: str) -> Kind:
    by_plural = {kind.plural: kind for kind in KINDS.values()}
    if plural not in by_plural:
        raise ApiError(404, f"no such kind; expected one of {', '.join(by_plural)}")
    return by_plural[plural]
