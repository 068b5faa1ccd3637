"""Sees each exchange through: whom to ask, when to ask another, and what a reply is worth."""

from collections.abc import Callable

from fancydns.net.loop import Loop
from fancydns.upstream.admission import Admission
from fancydns.upstream.exchange import Attempt, Channel, Exchange
from fancydns.upstream.server import Server
from fancydns.wire.answer import Answer, is_truncated, scan_answer, sections
from fancydns.wire.names import MalformedError
from fancydns.wire.query import HEADER
from fancydns.wire.types import AA, FORMERR, NOERROR, NOTIMP, NXDOMAIN, RA, RCODE, REFUSED, SOA, rcode_name

# One timer looks over all the attempts. With a timer each, a miss would cost several microseconds more.
_SWEEP_SECONDS = 0.02
_LEAST_PATIENCE = 0.1
# As shares of the timeout: the longest wait for an upstream before the next is asked, and before a repeat.
_MOST_PATIENCE = 0.25
_REPEAT_AFTER = 0.4
_NO_EDNS_SECONDS = 600.0
_YXDOMAIN = 6
_FINAL_RCODES = (NOERROR, NXDOMAIN, _YXDOMAIN)


class Forwarder:
    """`on_failing` hears of an upstream that has stopped replying, `on_echo` of a sign that one loops."""

    def __init__(
        self, loop: Loop, on_failing: Callable[[Server], None], on_echo: Callable[[Server, str], None]
    ) -> None:
        self.admission = Admission()
        self.timeout = 2.0
        self.fastest = True
        self._loop = loop
        self._on_failing = on_failing
        self._on_echo = on_echo
        self._attempts: dict[Attempt, None] = {}
        self._sweeping = False

    def start(self, exchange: Exchange) -> None:
        """The exchange may be done before this returns."""
        exchange.untried = exchange.route.order()
        self._ask_next(exchange)

    def abandon(self) -> None:
        """Ends every exchange at once."""
        while self._attempts:
            attempt, _ = self._attempts.popitem()
            if attempt.carrier:
                attempt.carrier.forget(attempt)
            if not attempt.exchange.finished:
                attempt.exchange.error = "the resolver is stopping"
                self._finish(attempt.exchange)

    def replied(self, attempt: Attempt, message: bytes) -> None:
        if not self._end(attempt):
            return
        exchange, server = attempt.exchange, attempt.server
        server.standing.heard(self._loop.clock)
        rcode = message[3] & RCODE
        if rcode in (FORMERR, NOTIMP) and attempt.edns:
            self._ask_again(attempt, attempt.channel, edns=False)
        elif rcode not in _FINAL_RCODES:
            self._reject(attempt, f"answered {rcode_name(rcode)}", refused=rcode == REFUSED)
        elif is_truncated(message):
            self._ask_over_tcp(attempt, "the reply is truncated")
        else:
            try:
                answer = scan_answer(message, exchange.question.wire)
            except MalformedError as error:  # over UDP it may have been cut off on its way
                self._ask_over_tcp(attempt, f"sent a broken reply: {error}")
            else:
                self._accept(attempt, answer)

    def failed(self, attempt: Attempt, error: str, *, timed_out: bool = False) -> None:
        if not self._end(attempt):
            return
        server = attempt.server
        server.standing.erred(error, timed_out=timed_out)
        # Only the first attempt counts: a reply to anything since then shows that the upstream is there.
        silent = server.standing.heard_at < attempt.sent and not (server.standing.failing or attempt.twin)
        server.standing.failing |= silent
        self._give_up(attempt, error)
        if silent:
            self._on_failing(server)

    def _ask_next(self, exchange: Exchange) -> None:
        """Asks the next upstream, and with it the one after if this one is not worth waiting for."""
        while exchange.untried and not exchange.finished:
            server, exchange.untried = exchange.untried[0], exchange.untried[1:]
            clock = self._loop.clock
            edns = server.no_edns_until < clock or exchange.question.dnssec_ok
            wake = clock + self._patience(server, exchange)
            failing = server.standing.failing
            self._send(Attempt(exchange, server, server.channel, edns, clock, wake))
            if not failing:
                return
        if not exchange.attempts and not exchange.finished:
            self._finish(exchange)

    def _patience(self, server: Server, exchange: Exchange) -> float:
        standing = server.standing
        if standing.looping is not None:
            return _LEAST_PATIENCE
        if not exchange.untried:
            return self.timeout * _REPEAT_AFTER
        most = self.timeout * _MOST_PATIENCE
        if self.fastest and standing.latency:
            return min(max(standing.latency + 4 * standing.jitter, _LEAST_PATIENCE), most)
        return most

    def _send(self, attempt: Attempt) -> None:
        attempt.exchange.attempts += 1
        self._attempts[attempt] = None
        if not self._sweeping:
            self._sweeping = True
            self._loop.call_later(_SWEEP_SECONDS, self._sweep)
        standing, locator = attempt.server.standing, attempt.server.locator
        standing.queries += 1
        standing.asked_at = attempt.sent
        if locator.due <= attempt.sent:
            locator.refresh()
        if locator.address:
            attempt.channel.send(attempt)
        else:
            locator.park(attempt)

    def _end(self, attempt: Attempt) -> bool:
        if attempt not in self._attempts:
            return False
        del self._attempts[attempt]
        attempt.carrier = None
        attempt.exchange.attempts -= 1
        return True

    def _accept(self, attempt: Attempt, answer: Answer) -> None:
        exchange, server, clock = attempt.exchange, attempt.server, self._loop.clock
        if answer.rcode not in _FINAL_RCODES:  # its upper bits were in the OPT record
            self._reject(attempt, f"answered {rcode_name(answer.rcode)}")
            return
        if not answer.ttl and _is_referral(answer):
            self._reject(attempt, "answered with a referral: it does not recurse")
            return
        server.standing.answered(clock - attempt.sent)
        if not attempt.edns and server.no_edns_until < clock:
            server.no_edns_until = clock + _NO_EDNS_SECONDS
        if not exchange.finished:
            exchange.answer, exchange.via, exchange.error = answer, server.text, None
            for other in exchange.failed_by:
                other.standing.outdone()
            self._finish(exchange)

    def _ask_over_tcp(self, attempt: Attempt, error: str) -> None:
        if attempt.channel is attempt.server.connections:
            self._reject(attempt, error)
        else:
            self._ask_again(attempt, attempt.server.connections, attempt.edns)

    def _ask_again(self, attempt: Attempt, channel: Channel, edns: bool) -> None:
        exchange, server, clock = attempt.exchange, attempt.server, self._loop.clock
        if not exchange.finished:
            self._send(
                Attempt(exchange, server, channel, edns, clock, clock + self._patience(server, exchange))
            )

    def _reject(self, attempt: Attempt, error: str, *, refused: bool = False) -> None:
        attempt.server.standing.erred(error, refused=refused)
        self._give_up(attempt, error)

    def _give_up(self, attempt: Attempt, error: str) -> None:
        exchange = attempt.exchange
        if not exchange.finished:
            exchange.error = f"{attempt.server.text}: {error}"
            exchange.failed_by += (attempt.server,)
            self._ask_next(exchange)
        elif exchange.answer:
            attempt.server.standing.outdone()

    def _finish(self, exchange: Exchange) -> None:
        exchange.finished = True
        self.admission.leave(exchange)
        exchange.done(exchange)

    def _sweep(self) -> None:
        self._sweeping = bool(self._attempts)
        if self._sweeping:
            self._loop.call_later(_SWEEP_SECONDS, self._sweep)
        clock = self._loop.clock
        for attempt in [attempt for attempt in self._attempts if attempt.wake <= clock]:
            if attempt in self._attempts:  # waking an earlier one may have ended it
                self._wake(attempt)

    def _wake(self, attempt: Attempt) -> None:
        """An unanswered attempt is woken thrice: to ask the next upstream, to be repeated, and to end."""
        exchange, server = attempt.exchange, attempt.server
        if not attempt.overdue:
            attempt.overdue = True
            attempt.wake = attempt.sent + self.timeout * _REPEAT_AFTER
            if exchange.asked_again and server.standing.looping is not None:
                self._cut(attempt, "the query came back to this resolver")
                return
            self._ask_next(exchange)
            if exchange.asked_again:
                self._on_echo(server, exchange.question.name)
        elif not attempt.repeated:
            attempt.repeated = True
            attempt.wake = attempt.sent + self.timeout
            self._repeat(attempt)
        else:
            found = server.locator.address
            self._cut(attempt, f"no reply in {self.timeout:g}s" if found else server.locator.problem)

    def _repeat(self, attempt: Attempt) -> None:
        """Sends a twin that ends when the attempt does. A reply to either will do."""
        if attempt.carrier and attempt.carrier.doubt(attempt) and not attempt.exchange.finished:
            twin = Attempt(
                attempt.exchange,
                attempt.server,
                attempt.channel,
                attempt.edns,
                self._loop.clock,
                attempt.wake,
            )
            twin.overdue = twin.repeated = twin.twin = True
            self._send(twin)

    def _cut(self, attempt: Attempt, error: str) -> None:
        if attempt.carrier:
            attempt.carrier.forget(attempt)
        self.failed(attempt, error, timed_out=True)


def _is_referral(answer: Answer) -> bool:
    """Whether a reply only says whom else to ask. A client would take it for "no such record"."""
    _, flags, _, answers, authorities, _ = HEADER.unpack_from(answer.body)
    if answer.rcode != NOERROR or answers or not authorities or flags & (AA | RA):
        return False
    return all(record.rtype != SOA for record in sections(answer)[1])
