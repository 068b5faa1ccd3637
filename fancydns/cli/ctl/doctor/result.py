"""What a check has to say."""

from typing import Literal, NamedTuple


class Result(NamedTuple):
    level: Literal["ok", "note", "finding"]
    message: str
    fix: str | None = None


def ok(message: str) -> Result:
    return Result("ok", message)


def note(message: str) -> Result:
    """Worth knowing, or could not be checked. It does not change the exit status."""
    return Result("note", message)


def finding(message: str, fix: str) -> Result:
    return Result("finding", message, fix)
