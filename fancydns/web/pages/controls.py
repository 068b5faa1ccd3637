"""Pausing, refreshing and flushing. These go to every resolver and write no object, so they work in an outage."""

from typing import Any

from bottle import HTTPResponse

from fancydns.web.access import Role
from fancydns.web.editing.changes import record
from fancydns.web.pages.resolvers import Replies
from fancydns.web.pages.visit import Route, Visit
from fancydns.web.pages.wording import counted


def pause(visit: Visit) -> HTTPResponse:
    duration, group = _field(visit, "duration"), _field(visit, "group")
    who = group or "everybody"
    what = f"blocking resumed for {who}" if duration == "0" else f"blocking paused for {who} for {duration}"
    if _send(visit, what, "/pause", duration=duration, group=group).answers and duration == "0":
        visit.tell("good", f"The pause for {who} has ended.")
    return visit.redirect("/")


def refresh(visit: Visit) -> HTTPResponse:
    name = _field(visit, "name")
    if _send(visit, f"{name or 'every list'} refreshed", "/lists/refresh", name=name).answers:
        visit.tell("good", f"Fetching {name or 'every list'} again.", "The present copy blocks meanwhile.")
    return visit.redirect("/blocklists")


def flush(visit: Visit) -> HTTPResponse:
    name = _field(visit, "name")
    if answers := _send(
        visit, f"cache flushed for {name or 'every name'}", "/cache/flush", name=name
    ).answers:
        dropped = counted(sum(answer["flushed"] for answer in answers.values()), "cached answer")
        visit.tell("good", f"Dropped {dropped} on {counted(len(answers), 'resolver')}.")
    return visit.redirect("/fleet")


def _field(visit: Visit, name: str) -> str | None:
    return visit.form.get(name, "").strip() or visit.param(name) or None


def _send(visit: Visit, what: str, path: str, **params: Any) -> Replies:
    replies = visit.site.resolvers.post(path, **params)
    if replies.answers:
        record(visit.who, f"{what} on {', '.join(replies.answers)}")
    for name, error in replies.failures.items():
        visit.tell("bad", f"That did not work on {name}.", error.message)
    return replies


ROUTES = (
    Route("POST", "/pause", Role.WRITE, pause),
    Route("POST", "/blocklists/refresh", Role.WRITE, refresh),
    Route("POST", "/flush", Role.WRITE, flush),
)
