"""The console's JSON API: the routes of a resolver's, each behind the caller's own rights."""

from collections.abc import Callable
from typing import Any
from wsgiref.types import WSGIApplication

from bottle import request

from fancydns.web.access import presented_key
from fancydns.web.api.routes import ROUTES, Route
from fancydns.web.console import description, objects
from fancydns.web.console.relay import relay
from fancydns.web.editing.changes import record
from fancydns.web.jsonapp import JsonApp
from fancydns.web.pages.resolvers import Resolvers
from fancydns.web.pages.sessions import digest
from fancydns.web.pages.visit import Site


def console_api(site: Site, base_path: str, probes: Resolvers) -> WSGIApplication:
    """`probes` are the resolvers again, with a timeout short enough for a health check."""
    app: Any = JsonApp()
    for route in ROUTES:
        rule = route.full_path(base_path).replace(":", r"\:").replace("{", "<").replace("}", ">")
        app.route(rule, route.method, _callback(site, base_path, probes, route))
    wsgi_app: WSGIApplication = app
    return wsgi_app


def _callback(site: Site, base_path: str, probes: Resolvers, route: Route) -> Callable[..., Any]:
    def callback(**parts: str) -> Any:
        if route.role is None:
            # The console is ready without a resolver: editing needs none.
            return _health(probes) if route.path == "/healthz" else {"status": "ready"}
        site.gate.require(request.environ, route.role)
        if route.path == "/openapi.json":
            return description.document(base_path)
        if route.path.startswith("/objects"):
            return _objects(site, route.method, parts)
        body = request.body.read() if route.method == "POST" else b""
        reply = relay(site.resolvers, route.method, route.path, request.query_string, body)
        if route.method == "POST":
            given = f"{request.query_string} {body.decode(errors='replace')}".strip()[:200]
            record(_caller(site), f"POST {route.path} {given or 'with no parameters'} ({reply.status_code})")
        return reply

    return callback


def _objects(site: Site, method: str, parts: dict[str, str]) -> Any:
    if method == "PUT":
        return objects.put(site, _caller(site), parts["plural"], parts["name"], request.body.read())
    if method == "DELETE":
        version = request.query.get("resourceVersion") or None
        return objects.delete(site, _caller(site), parts["plural"], parts["name"], version)
    return objects.read(site, **parts)


def _health(probes: Resolvers) -> dict[str, str]:
    answers, failures = probes.get("/healthz")
    well = not failures and all(answer.get("status") == "ok" for answer in answers.values())
    return {"status": "ok" if well else "degraded"}


def _caller(site: Site) -> str:
    rights = site.keys.get(digest(presented_key(request.environ)))
    return f"{site.gate.client_address(request.environ)} ({rights.holder if rights else 'no key'})"
