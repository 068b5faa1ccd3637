"""The resolvers side by side: their health, and exactly where they differ."""

from bottle import HTTPResponse

from fancydns.web.access import Role
from fancydns.web.fleet import compare, survey
from fancydns.web.pages.troubles import troubles_of
from fancydns.web.pages.visit import Route, Visit


def show(visit: Visit) -> HTTPResponse:
    resolvers = visit.site.resolvers
    members = survey(resolvers.apis)
    answering = [member.name for member in members if not member.error]
    return visit.render(
        "fleet.html",
        members=members,
        differences=compare(members),
        troubles=troubles_of({member.name: member.degraded for member in members}),
        stats=resolvers.read(lambda name: resolvers.apis[name].get("/stats", top=1), answering).answers,
    )


ROUTES = (Route("GET", "/fleet", Role.READ, show),)
