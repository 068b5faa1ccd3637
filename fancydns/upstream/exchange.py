"""One question on its way to a route's upstreams, and each attempt to have it answered."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from fancydns.wire.answer import Answer, echoes
from fancydns.wire.query import Question
from fancydns.wire.types import HEADER_SIZE, NOERROR, NXDOMAIN, QR, RCODE, TC

if TYPE_CHECKING:
    from fancydns.upstream.route import Route
    from fancydns.upstream.server import Server


class Exchange:
    """`done(exchange)` is called exactly once: with `answer` and `via` set, or else with `error`."""

    # These are defaults on the class, and not assignments in __init__, because every miss makes one.
    answer: Answer | None = None
    via = ""
    error: str | None = None
    finished = False
    asked_again = False  # the same question reached this resolver once more while this one was out
    untried: Sequence["Server"] = ()
    failed_by: tuple["Server", ...] = ()
    attempts = 0  # how many are still out
    borrowed: bool | None = None  # whether its place came from the common pool; None if it needed no place

    def __init__(self, route: "Route", question: Question, done: Callable[[Any], None]) -> None:
        self.route = route
        self.question = question
        self.done = done


class Carrier(Protocol):
    """Whatever holds an attempt for now: a socket, a connection or a queue."""

    def forget(self, attempt: "Attempt") -> None:
        """No reply is wanted any more."""

    def doubt(self, attempt: "Attempt") -> bool:
        """The reply is long overdue. Says whether sending the question again could help."""


class Attempt:
    """One query sent to one upstream. It may outlive its exchange, to tell of that upstream's health."""

    carrier: Carrier | None = None
    ident = 0  # its number with the carrier: a message ID or an HTTP/2 stream
    overdue = False
    repeated = False
    twin = False  # the repeat of another attempt
    redialled = False

    def __init__(
        self, exchange: Exchange, server: "Server", channel: "Channel", edns: bool, sent: float, wake: float
    ) -> None:
        self.exchange = exchange
        self.server = server
        self.channel = channel
        self.edns = edns
        self.sent = sent
        self.wake = wake  # when it next needs looking at


class Channel(Protocol):
    """One way to reach one upstream. It tells its `Outcomes` what became of each attempt."""

    def send(self, attempt: Attempt) -> None: ...

    def close_idle(self) -> None:
        """Called once a second."""

    def close(self) -> None: ...


class Outcomes(Protocol):
    """By the time of either call, the carrier has let go of the attempt."""

    timeout: float

    def replied(self, attempt: Attempt, message: bytes) -> None: ...

    def failed(self, attempt: Attempt, error: str) -> None: ...


def is_reply_to(attempt: Attempt, message: bytes) -> bool:
    """Checks the question. Old servers leave it out of an error or a truncated reply, which hold no data."""
    if echoes(message, attempt.exchange.question.wire):
        return True
    if len(message) < HEADER_SIZE or message[4:6] != b"\0\0":
        return False
    flags = message[2] << 8 | message[3]
    return bool(flags & QR) and (bool(flags & TC) or flags & RCODE not in (NOERROR, NXDOMAIN))


def random_numbers() -> Iterator[int]:
    """Unpredictable 16-bit numbers, at one system call for each thousand."""
    while True:
        yield from memoryview(os.urandom(2048)).cast("H")


def describe(error: OSError) -> str:
    if problem := getattr(error, "verify_message", None):
        return f"bad certificate: {problem}"
    if problem := getattr(error, "reason", None):
        return f"TLS failed: {problem.lower().replace('_', ' ')}"
    text = error.strerror or str(error)
    return text[:1].lower() + text[1:]
