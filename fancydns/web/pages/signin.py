"""Signing in with a key, and out again."""

import re

from bottle import HTTPResponse

from fancydns.model.addresses import is_loopback
from fancydns.web.access import Role
from fancydns.web.editing.changes import record
from fancydns.web.errors import ApiError
from fancydns.web.jsonapp import json_reply
from fancydns.web.pages.sessions import LIFETIME
from fancydns.web.pages.visit import Route, Visit
from fancydns.web.pages.wording import sentence

_OWN_PAGE = re.compile(r"(/[a-z0-9][a-z0-9.-]*)*/?(\?[!-~]*)?")


def form(visit: Visit, error: ApiError | None = None) -> HTTPResponse:
    environ, gate = visit.request.environ, visit.site.gate
    exposed = not gate.is_https(environ) and not is_loopback(gate.client_address(environ))
    message = error and ("That key is not right." if error.status == 401 else sentence(error.message))
    return visit.render("sign_in.html", error.status if error else 200, error=message, exposed=exposed)


def sign_in(visit: Visit) -> HTTPResponse:
    key = visit.form.get("key", "").strip()
    try:
        _check_origin(visit)
        rights = visit.site.gate.rights_of(key, visit.request.environ)
        if rights.role < Role.READ:
            raise ApiError(403, "that key does not open the pages")
    except ApiError as error:
        return form(visit, error)
    visit.site.sessions.close(visit.token)
    record(visit.site.gate.caller(visit.request.environ, rights), "sign-in")
    wanted = visit.param("next") if _OWN_PAGE.fullmatch(visit.param("next")) else ""
    reply = HTTPResponse("", 303, {"Location": visit.url("/") + wanted.lstrip("/")})
    return _with_cookie(visit, reply, visit.site.sessions.open(key), LIFETIME)


def sign_out(visit: Visit) -> HTTPResponse:
    visit.site.sessions.close(visit.token)
    return _with_cookie(visit, visit.redirect("/sign-in"), "", 0)


def current_token(visit: Visit) -> HTTPResponse:
    """For an editor that was opened in an earlier session."""
    return json_reply({"csrf": visit.session and visit.session.csrf})


def _check_origin(visit: Visit) -> None:
    # The browser's own word comes first: it holds behind a proxy that rewrites the Host header.
    environ = visit.request.environ
    site = environ.get("HTTP_SEC_FETCH_SITE")
    if not (site in ("same-origin", "none") if site else visit.site.gate.same_origin(environ)):
        raise ApiError(403, "this form came from another site, or a proxy changed the Host header")


def _with_cookie(visit: Visit, reply: HTTPResponse, token: str, seconds: int) -> HTTPResponse:
    # With no Path, the browser takes the directory of this page, a proxy's prefix included.
    environ = visit.request.environ
    secure = visit.site.gate.is_https(environ) or environ.get("HTTP_ORIGIN", "").startswith("https://")
    cookie = f"{visit.site.cookie}={token}; Max-Age={seconds}; HttpOnly; SameSite=Strict"
    reply.add_header("Set-Cookie", cookie + ("; Secure" if secure else ""))
    return reply


ROUTES = (
    Route("GET", "/sign-in", None, form),
    Route("POST", "/sign-in", None, sign_in),
    Route("POST", "/sign-out", Role.READ, sign_out),
    Route("GET", "/session", Role.READ, current_token),
)
