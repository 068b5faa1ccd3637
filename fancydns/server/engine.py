"""The query thread and everything on it, as the other threads see it."""

import time
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from ipaddress import ip_address
from pathlib import Path

from fancydns.host.systemd import Systemd
from fancydns.model.config import Config, Upstream
from fancydns.model.health import Health
from fancydns.model.routes import DEFAULT_ROUTE
from fancydns.net.loop import Loop
from fancydns.net.tls import Handshakes
from fancydns.policy.decision import Decision, Outcome, Reason
from fancydns.policy.policy import Policy
from fancydns.server import listeners, lookup
from fancydns.server.resolution import Resolution, Result
from fancydns.server.responder import Responder, Settings
from fancydns.telemetry.counters import Counters
from fancydns.wire import types
from fancydns.wire.answer import scan_answer, sections
from fancydns.wire.query import Query, Question
from fancydns.wire.reply import build_reply

_DRAIN_SECONDS = 6.0
_OWN_LOOKUP_SECONDS = 15.0
# For the resolver's own questions. A list may well list the host that it is fetched from.
_UNFILTERED = Decision(Outcome.FORWARDED, Reason(), route=DEFAULT_ROUTE, allowed=True)


class Engine:
    def __init__(
        self, config: Config, data_dir: Path | None, counters: Counters, systemd: Systemd, policy: Policy
    ) -> None:
        self._loop = loop = Loop()
        self._systemd = systemd
        handshakes = Handshakes()
        self._lookups = lookup.Lookups(loop, handshakes, data_dir, self._on_flush, counters.limit)
        self._responder = Responder(loop, self._lookups, counters, policy, Settings(ready_budget=0))
        self._listeners = listeners.Listeners(self._responder, handshakes, systemd, config.dns)
        self.inherited_sockets = self._listeners.inherited

    @property
    def policy(self) -> Policy:
        return self._responder.clients.policy

    def start(self) -> None:
        self._responder.start()
        self._listeners.start()
        if seconds := self._systemd.watchdog_seconds:
            self._loop.call_every(seconds / 4, self._prove_alive)
        self._loop.start()

    def prepare_listeners(self, config: Config) -> listeners.Plan:
        return self._listeners.prepare(config.dns)

    def prepare_lookups(self, config: Config, routes: Mapping[str, tuple[Upstream, ...]]) -> lookup.Plan:
        dns = config.dns
        return self._lookups.prepare(config, routes, (*dns.udp, *dns.tcp, *dns.dot.listen, *dns.doh.listen))

    def apply(
        self,
        policy: Policy,
        settings: Settings,
        lookups: lookup.Plan | None = None,
        sockets: listeners.Plan | None = None,
    ) -> None:
        """Puts all of it in force between two queries."""

        def swap() -> None:
            if lookups is not None:
                self._lookups.apply(lookups)
            self._responder.install(policy, settings)
            if sockets is not None:
                self._listeners.apply(sockets)

        self._loop.call(swap)

    def refresh_certificates(self) -> None:
        self._listeners.refresh_certificates()

    def flush(self, name: str | None) -> int:
        def flush() -> int:
            self._responder.forget_replies()
            return self._lookups.flush(name)

        return self._loop.call(flush)

    def resolve_host(self, name: str) -> list[str]:
        """A host's addresses, as a client in the default group would get them but for blocking. It waits."""
        pending = [
            (Question.of(name.lower().rstrip("."), qtype), Future[bytes]()) for qtype in (types.A, types.AAAA)
        ]
        for question, future in pending:
            self._loop.post(partial(self._ask, question, future))
        records = [
            record
            for question, future in pending
            for record in sections(scan_answer(future.result(_OWN_LOOKUP_SECONDS), question.wire))[0]
            if record.rtype == question.qtype
        ]
        return [str(ip_address(record.rdata)) for record in records]

    def health(self) -> dict[str, Health]:
        return {"dns": self._listeners.health(), **self._lookups.health()}

    def stop(self) -> None:
        """Finishes the queries in flight, and saves the cache."""
        self._loop.call(self._listeners.stop_accepting)
        deadline = time.monotonic() + _DRAIN_SECONDS
        while not self._loop.call(self._listeners.drained) and time.monotonic() < deadline:
            time.sleep(0.01)
        self._loop.call(self._responder.flush_log)
        self._loop.call(self._lookups.stop)
        self._loop.stop()

    def _ask(self, question: Question, reply: Future[bytes]) -> None:
        query = Query(0, types.RD, question.wire, question, 0, types.NOERROR)

        def done(result: Result) -> None:
            reply.set_result(build_reply(query, result.content, types.MAX_MESSAGE))

        policy = self.policy
        decision = policy.decide_target("default", question.name, question.qtype, self._loop.now, _UNFILTERED)
        Resolution(self._loop, self._lookups, policy, "default", query, 0, done).follow(decision)

    def _prove_alive(self) -> None:
        """The watchdog is fed only when the query thread can still take a question to an answer."""
        reply = Future[bytes]()
        reply.add_done_callback(lambda _: self._systemd.feed_watchdog())
        self._ask(Question.of("localhost", types.A), reply)

    def _on_flush(self, _name: str | None) -> None:
        self._responder.forget_replies()
