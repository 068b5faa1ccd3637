"""Puts the routes together into apps: for the network, for the control socket and for the resolver's own pages."""

import difflib
import json
import logging
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from bottle import request

from fancydns.model.config import ApiConfig
from fancydns.web.access import Brake, Gate, Role, check_role
from fancydns.web.api.handlers import Handlers
from fancydns.web.api.routes import ROUTES, Parameter, Route
from fancydns.web.backend import Backend
from fancydns.web.client import DEFAULT_BASE_PATH
from fancydns.web.errors import ApiError
from fancydns.web.inprocess import InProcessApi
from fancydns.web.jsonapp import JsonApp
from fancydns.web.lazy import LazyApp

log = logging.getLogger(__name__)

# Raises ApiError if the request does not have the role; else says who the caller is, for the log.
Admit = Callable[[WSGIEnvironment, Role], str]

_MAX_VALUE_LENGTH = 1024


def control_app(backend: Backend) -> WSGIApplication:
    return _app(backend, DEFAULT_BASE_PATH, lambda _environ, _role: "the control socket")


def network_app(backend: Backend, config: ApiConfig, brake: Brake) -> WSGIApplication:
    gate = Gate(config, brake)

    def admit(environ: WSGIEnvironment, needed: Role) -> str:
        gate.require(environ, needed)
        return gate.client_address(environ)

    api = _app(backend, config.base_path, admit)
    if not config.ui:
        return api
    return with_pages(api, LazyApp(lambda: _pages(backend, config, gate)), config.base_path)


def with_pages(api: WSGIApplication, pages: WSGIApplication, base_path: str) -> WSGIApplication:
    # With no base path the API is told from the pages by its routes' first words.
    prefixes = [base_path] if base_path else ["/" + route.path.split("/")[1] for route in ROUTES]
    api_paths = tuple(f"{prefix}/" for prefix in (*prefixes, "/metrics"))

    def api_or_pages(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        app = api if f"{environ['PATH_INFO']}/".startswith(api_paths) else pages
        return app(environ, start_response)

    return api_or_pages


def _pages(backend: Backend, config: ApiConfig, gate: Gate) -> WSGIApplication:
    from fancydns.web.pages.site import resolver_pages

    def read_only(_environ: WSGIEnvironment, needed: Role) -> str:
        check_role(Role.READ, needed)
        return "the pages"

    return resolver_pages(config, gate, InProcessApi(_app(backend, DEFAULT_BASE_PATH, read_only)))


def _app(backend: Backend, base_path: str, admit: Admit) -> WSGIApplication:
    app: Any = JsonApp()
    handlers = Handlers(backend, base_path)
    for route in ROUTES:
        rule = route.full_path(base_path).replace(":", r"\:").replace("{", "<").replace("}", ">")
        app.route(rule, route.method, _callback(route, getattr(handlers, route.handler), admit))
    wsgi_app: WSGIApplication = app
    return wsgi_app


def _callback(route: Route, handler: Callable[..., Any], admit: Admit) -> Callable[..., Any]:
    def callback(**path_values: str) -> Any:
        if route.role is None:
            return handler()
        caller = admit(request.environ, route.role)
        given = _given(route)
        result = handler(**path_values, **_parsed(route.parameters, given))
        if route.role is Role.WRITE:
            log.info("%s %s %s, from %s", route.method, route.path, json.dumps(given), caller)
        return result

    return callback


def _given(route: Route) -> dict[str, str]:
    """The parameters in the query string and, for a POST, in a JSON or form body."""
    given = dict(parse_qsl(request.query_string.encode("latin-1").decode(errors="replace"), True))
    if route.method != "POST" or not (body := request.body.read().decode(errors="replace").strip()):
        return given
    if not body.startswith(("{", "[")):
        return given | dict(parse_qsl(body, True))
    try:
        return given | {key: str(value) for key, value in json.loads(body).items() if value is not None}
    except (ValueError, AttributeError, RecursionError):
        raise ApiError(400, "the body is not a JSON object") from None


def _parsed(parameters: tuple[Parameter, ...], given: dict[str, str]) -> dict[str, Any]:
    known = [parameter.name for parameter in parameters]
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(name[:50], known, 1) or known
            hint = f"expected {', '.join(near)}" if near else "this route takes none"
            raise ApiError(400, f"unknown parameter {name[:50]!r}; {hint}")
    return {parameter.name: _value(parameter, given.get(parameter.name, "")) for parameter in parameters}


def _value(parameter: Parameter, given: str) -> Any:
    text = given.strip() or parameter.default
    try:
        if text is None and parameter.required:
            raise ValueError("required")
        if len(given) > _MAX_VALUE_LENGTH:
            raise ValueError(f"longer than {_MAX_VALUE_LENGTH} characters")
        return None if text is None else parameter.parse(text)
    except ValueError as error:
        raise ApiError(400, f"{parameter.name}: {error}") from None
