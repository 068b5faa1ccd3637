"""The rounds: every workload on every server, in turn, again and again."""

import os
import random
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.comparison import dnsperf
from benchmarks.comparison.servers import LOAD_CORE, PEERS, fancy_dns, peer
from benchmarks.comparison.world import (
    LOCAL_ADDRESS,
    UPSTREAM_ADDRESS,
    UPSTREAM_ZONE,
    World,
    new_names,
    write_queries,
)
from benchmarks.processes import memory_mb
from tests.lab.certs import Authority
from tests.lab.peers import Nsd

OURS, OURS_TENFOLD = "fancy-dns", "fancy-dns, ten times the size"
WORLDS = {OURS_TENFOLD: World(names=50_000, groups=500, zones=1_000)}
MIXED_RATE = 10_000


@dataclass(frozen=True)
class Workload:
    title: str
    names: Callable[[World], list[str]]
    mode: str = "udp"
    query_log: bool = False
    filtering: bool = False
    disguised: bool = False
    fresh: bool = False  # each name may be asked only once
    rate: int | None = None
    servers: tuple[str, ...] = (OURS, *PEERS)


WORKLOADS = {
    "cached": Workload("Cached", World.cached, servers=(OURS, OURS_TENFOLD, *PEERS)),
    "logged": Workload("Cached, query log on", World.cached, query_log=True, servers=(OURS, "Unbound")),
    "disguised": Workload(
        "Cached, random case and a cookie", lambda world: world.cached() * 20, disguised=True
    ),
    "filtered": Workload(
        "Blocked and local",
        lambda world: world.blocked() + world.local(),
        filtering=True,
        servers=(OURS, OURS_TENFOLD, *PEERS),
    ),
    "misses": Workload(
        "Every query a miss", lambda _: new_names(25_000), fresh=True, servers=(OURS, OURS_TENFOLD, *PEERS)
    ),
    # dnsmasq starts a process for each connection and closes it after 100 queries, so it sits these out.
    "tcp": Workload("Cached, TCP", World.cached, mode="tcp", servers=(OURS, "Unbound")),
    "dot": Workload("Cached, DoT", World.cached, mode="dot", servers=(OURS, "Unbound")),
    "mixed": Workload(
        "Mixed",
        lambda world: world.mixed(5 * MIXED_RATE),
        query_log=True,
        filtering=True,
        fresh=True,
        rate=MIXED_RATE,
    ),
}


@dataclass
class Figures:
    runs: dict = field(default_factory=lambda: defaultdict(list))  # by workload and server
    start_seconds: dict = field(default_factory=dict)  # these two by server, with the list loaded
    memory_mb: dict = field(default_factory=dict)


class Bench:
    """Each server is started when it is first needed, and waits idle between its turns."""

    def __init__(self, stack):
        self.figures = Figures()
        self._stack = stack
        self._directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fancy-dns-bench-")))
        self._upstream = stack.enter_context(Nsd(self._directory / "nsd", {"bench.example": UPSTREAM_ZONE}))
        self._certificate = Authority(self._directory / "tls").issue()
        self._servers = {}
        self._files = {}

    def measure(self, key, name, seconds):
        workload, world = WORKLOADS[key], WORLDS.get(name, World())
        server = self._server(name, world, workload)
        if workload.fresh or (key, world) not in self._files:
            names = workload.names(world)
            random.Random(0).shuffle(names)
            path = self._directory / f"{key}-{world.names}.queries"
            self._files[key, world] = write_queries(path, names, workload.disguised)
        if workload.rate or not workload.fresh:
            # Twice: fancy-dns keeps a ready reply from the second time, and the peers get the same.
            warm = (
                world.blocked() + world.local()
                if key == "filtered"
                else world.cached() + world.blocked() * workload.filtering
            )
            dnsperf.run(
                server, write_queries(self._directory / "warm", warm * 2), mode=workload.mode, once=True
            )
        with _polling(server.resolver if workload.rate else None):
            limit = None if workload.fresh else seconds
            run = dnsperf.run(
                server,
                self._files[key, world],
                mode=workload.mode,
                seconds=limit,
                once=workload.fresh,
                rate=workload.rate,
            )
        _check_answers(server, world, workload.filtering)
        self.figures.runs[key, name].append(run)
        print(f"{key:10} {name:30} {run.microseconds:7.1f} µs {run.per_second:8.0f}/s", file=sys.stderr)

    def _server(self, name, world, workload):
        variant = workload.filtering if name in PEERS else workload.query_log
        if (name, variant) not in self._servers:
            common = (
                self._directory / f"server-{len(self._servers)}",
                world,
                variant,
                self._upstream,
                self._certificate,
            )
            server = self._stack.enter_context(peer(name, *common) if name in PEERS else fancy_dns(*common))
            self._servers[name, variant] = server
            if variant:
                self.figures.start_seconds[name] = server.start_seconds
                self.figures.memory_mb[name] = memory_mb(server.pid)
        return self._servers[name, variant]


def _check_answers(server, world, filtering):
    """dnsperf sees only the response codes. A query log that dropped entries would be degraded."""
    if server.resolver and (degraded := server.resolver.degraded()):
        raise RuntimeError(f"the resolver is degraded: {degraded}")
    expected = [(world.cached(), UPSTREAM_ADDRESS), (world.local(), LOCAL_ADDRESS)]
    for names, address in expected + [(world.blocked(), "0.0.0.0")] * filtering:
        for name in random.sample(names, 10):
            if server.answer(name) != [address]:
                raise RuntimeError(f"{name} is {server.answer(name)}, not {address}")


@contextmanager
def _polling(resolver):
    """Asks what the console's overview and live log ask, once a second."""
    done = threading.Event()

    def poll():
        while resolver and not done.wait(1):
            for path in ("/status", "/stats", "/queries?limit=100"):
                resolver.api(path)

    for path in ("/status", "/stats", "/queries") if resolver else ():
        resolver.api(path)
    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def measure(rounds, seconds, workloads=tuple(WORKLOADS), servers=None):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {LOAD_CORE})  # dnsperf and nsd inherit it
    with ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cores)
        bench = Bench(stack)
        for _ in range(rounds):
            for key in workloads:
                for name in WORKLOADS[key].servers:
                    if not servers or name in servers:
                        bench.measure(key, name, seconds)
        return bench.figures
