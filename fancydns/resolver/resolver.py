"""The resolver's life: start, reload and stop. It runs on the main thread."""

import gc
import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack

from fancydns import __version__
from fancydns.host.systemd import Systemd
from fancydns.model.config import Config, LogConfig
from fancydns.model.problems import InvalidError, Problem
from fancydns.model.routes import routes_of
from fancydns.policy.compiler import Compiler
from fancydns.resolver.backend import ResolverBackend
from fancydns.resolver.builder import Builder
from fancydns.resolver.inbox import Inbox, Reload
from fancydns.resolver.invocation import Invocation
from fancydns.resolver.parts import Workshop
from fancydns.resolver.surroundings import look_around
from fancydns.server import listeners, lookup
from fancydns.server.engine import Engine
from fancydns.server.responder import Settings
from fancydns.storage.datadir import DataDir
from fancydns.telemetry.counters import Counters
from fancydns.telemetry.statistics import Statistics
from fancydns.web.control import socket_path
from fancydns.web.service import ApiService

log = logging.getLogger(__name__)

_CHORES_SECONDS = 2.0
_WAITING_CHECK_SECONDS = 0.02
# After a reload that changes the cluster's settings, the old objects answer while the new watch catches up.
_RESYNC_SECONDS = 5.0


class Resolver:
    """Building it raises InvalidError for a bad config or bad credentials, and starts nothing."""

    def __init__(
        self, invocation: Invocation, inbox: Inbox, configure_logs: Callable[[LogConfig], None]
    ) -> None:
        self.invocation = invocation
        self.inbox = inbox
        self.started = time.time()
        self.listening = False
        self.refusal: str | None = None  # why the last reload changed nothing
        self._configure_logs = configure_logs
        self._systemd = Systemd()
        self._announced: tuple[str, ...] | None = None

        config = self._load()
        configure_logs(config.log)
        self.data_dir = None if invocation.records_only else DataDir(config.data_dir)
        if self.data_dir:
            self.data_dir.ensure()
        path = self.data_dir.path if self.data_dir else None
        self.counters = Counters()
        self.statistics = Statistics(self.counters, path)
        self.builder = Builder(invocation.records_only)
        self.engine = Engine(config, path, self.counters, self._systemd, Compiler().compile(config, ()))
        self._workshop = Workshop(invocation.config, inbox.changed, self.engine.resolve_host)
        self.parts = self._workshop.build(config, None)
        self._surroundings = look_around(config)
        self.backend = ResolverBackend(self)
        self.api = ApiService(self.backend, socket_path(path, os.environ) if path else None)

    def run(self) -> None:
        """Serves until it is told to stop. Raises InvalidError or OSError if it cannot start."""
        config = self.parts.config
        log.info("fancy-dns %s is starting", __version__)
        lookups = self.engine.prepare_lookups(config, routes_of(config, self._surroundings.nameservers))
        self.engine.prepare_listeners(config).abandon()  # a taken port fails now, not after the wait
        self.api.apply(self.api.prepare(config.api))
        with ExitStack() as running:
            running.callback(log.info, "stopped")
            for part in (self.statistics, self.api):
                part.start()
                running.callback(part.stop)
            running.callback(self._stop_parts)
            self.engine.start()
            running.callback(self.engine.stop)
            running.callback(self._systemd.stopping)
            self.rebuild(lookups)
            self._serve()

    def rebuild(self, lookups: lookup.Plan | None = None, sockets: listeners.Plan | None = None) -> None:
        """Compiles what the sources hold now, and puts it in force. Any thread may call it."""
        with self.builder.lock:
            parts = self.parts
            settings = Settings(
                ready_budget=parts.config.cache.max_memory_mb << 20,
                per_client_qps=parts.config.dns.rate_limit.per_client_qps,
                recursion_available=not self.invocation.records_only,
                query_log=parts.query_log,
            )
            self.engine.apply(self.builder.build(parts, self._surroundings), settings, lookups, sockets)

    def _serve(self) -> None:
        deadline = time.monotonic() + self._startup_wait()
        if time.monotonic() >= deadline:
            self._open_ports()  # before the parts start, as their threads would hold the first answer up
        for part in self.parts.by_name().values():
            part.start()
        chores_at = 0.0
        while True:
            cluster = self.parts.cluster
            if not self.listening and (not cluster or cluster.wait_synced(0) or time.monotonic() >= deadline):
                self._open_ports()
            if self.listening and time.monotonic() >= chores_at:
                chores_at = time.monotonic() + _CHORES_SECONDS
                self._do_chores()
            task = self.inbox.take(_CHORES_SECONDS if self.listening else _WAITING_CHECK_SECONDS)
            if task == "stop":
                return
            if task == "rebuild":
                self.rebuild()
            elif task != "idle":
                self._answer_reload(task)

    def _startup_wait(self) -> float:
        """How long the DNS ports may stay closed, so that clients go to another resolver meanwhile."""
        cluster, settings = self.parts.cluster, self.parts.config.kubernetes
        if not cluster or self.engine.inherited_sockets:
            return 0
        if settings.startup == "snapshot_first" and cluster.has_snapshot:
            return 0
        log.info("waiting up to %g s for the cluster", settings.startup_timeout)
        self._systemd.status("waiting for the cluster")
        self._systemd.extend_timeout(settings.startup_timeout + 60)
        return settings.startup_timeout

    def _open_ports(self) -> None:
        if self.parts.cluster:
            self.parts.cluster.serve_snapshot()
        self.rebuild(sockets=self.engine.prepare_listeners(self.parts.config))
        self.listening = True
        # What has been loaded so far stays for good, so the collector need not walk it again and again.
        gc.freeze()
        self._systemd.ready()
        log.info("answering queries, with %d objects", len(self.engine.policy.objects))

    def _answer_reload(self, request: Reload) -> None:
        if self.listening:
            self._systemd.reloading()
        try:
            self._reload()
        except (InvalidError, OSError) as error:
            refusal = error if isinstance(error, InvalidError) else InvalidError([Problem(str(error))])
            for problem in refusal.problems:
                log.error("reload refused, nothing has changed: %s", problem)
            self.refusal = str(refusal.problems[0])
            request.set_exception(refusal)
        else:
            log.info("reloaded")
            self.refusal = None
            request.set_result(None)
        if self.listening:
            self._announce()
            self._systemd.ready()

    def _reload(self) -> None:
        config, old = self._load(), self.parts
        if self.data_dir and config.data_dir != self.data_dir.path:
            message = f"moving the data directory from {self.data_dir.path} needs a restart"
            raise InvalidError([Problem(message, str(self.invocation.config), key="cache.persist.path")])
        new = self._workshop.build(config, old)
        surroundings = look_around(config)
        lookups = self.engine.prepare_lookups(config, routes_of(config, surroundings.nameservers))
        with ExitStack() as on_failure:
            sockets = self.engine.prepare_listeners(config)
            on_failure.callback(sockets.abandon)
            api = self.api.prepare(config.api)
            if self.listening:
                on_failure.pop_all()

        # Nothing can be refused from here on.
        self._configure_logs(config.log)
        self.api.apply(api)
        if old.cluster and old.cluster is not new.cluster:
            old.cluster.stop()  # two must never write the snapshot at once
        for name, part in new.by_name().items():
            if part is not old.by_name().get(name):
                part.start()
        new.bundles.rescan()
        if new.cluster and new.cluster is not old.cluster and self.listening:
            new.cluster.wait_synced(min(_RESYNC_SECONDS, config.kubernetes.startup_timeout))
            new.cluster.serve_snapshot()
        with self.builder.lock:
            self.parts, self._surroundings = new, surroundings
            self.rebuild(lookups, sockets if self.listening else None)
        for name, part in old.by_name().items():
            if part is not new.by_name().get(name) and part is not old.cluster:
                part.stop()

    def _load(self) -> Config:
        loaded = self.invocation.load()
        for warning in loaded.warnings:
            log.warning("%s", warning)
        return loaded.config

    def _do_chores(self) -> None:
        config = self.parts.config
        self.engine.refresh_certificates()
        surroundings = look_around(config)
        if surroundings != self._surroundings:
            self._surroundings = surroundings
            try:
                self.rebuild(self.engine.prepare_lookups(config, routes_of(config, surroundings.nameservers)))
            except InvalidError as error:
                log.error("the host's network has changed, but the upstreams stay as they were: %s", error)
                self.rebuild()
        self._announce()

    def _announce(self) -> None:
        degraded = tuple(self.backend.degraded())
        if degraded != self._announced:
            self._announced = degraded
            self._systemd.status("degraded: " + "; ".join(degraded) if degraded else "answering queries")

    def _stop_parts(self) -> None:
        for part in self.parts.by_name().values():
            part.stop()
