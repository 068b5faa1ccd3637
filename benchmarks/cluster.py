"""With a real API server: how soon an edit is answered, how soon a start answers, and the idle memory."""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import dns.exception

from benchmarks.lists import name_of, write_names
from benchmarks.manual import percentile, table
from benchmarks.processes import memory_mb, settled_cpu_seconds
from tests.lab.kube import Cluster
from tests.lab.objects import document, group, override, rule, zone
from tests.lab.resolver import Resolver
from tests.lab.waiting import wait_for

LISTED = 1_000_000
EDITS = 40


def sample_object(number):
    """Of every 20: a group, four zones of ten records, five rules and ten overrides."""
    name, kind = f"o{number}", number % 20
    if kind == 0:
        return group(name, f"10.{number // 5000}.{number // 20 % 250}.0/24")
    if kind < 5:
        return zone(name, f"{name}.lan", *(f"h{host} A 10.200.0.{host}" for host in range(10)))
    if kind < 10:
        return rule(name, "block", f"{name}.example", groups=[f"o{number - kind}"])
    return override(name, f"{name}.example", "10.201.0.1")


def seconds_until(resolver, name, address, began):
    while time.monotonic() - began < 120:
        with suppress(dns.exception.Timeout, OSError):
            if resolver.values(name, timeout=0.01) == [address]:
                return time.monotonic() - began
        time.sleep(0.004)
    raise TimeoutError(f"{name} never became {address}")


def time_edits(resolver, namespace):
    """From starting kubectl, and how long kubectl itself ran."""

    def apply(address, began):
        namespace.kubectl("apply", "-f", "-", stdin=[override("edited", "edited.example", address)])
        return time.monotonic() - began

    edits = []
    with ThreadPoolExecutor(1) as pool:
        for number in range(EDITS + 1):
            address, began = f"10.202.0.{number}", time.monotonic()
            kubectl = pool.submit(apply, address, began)
            edits.append((seconds_until(resolver, "edited.example", address, began), kubectl.result()))
            time.sleep(0.3)
    return list(zip(*edits[1:], strict=True))  # the first also fills kubectl's cache


def time_starts(resolver, cluster):
    starts = []
    cluster.stop_api_server()
    for _ in range(5):
        resolver.stop()
        began = time.monotonic()
        starts.append(seconds_until(resolver.start(wait=False), name_of(0), "0.0.0.0", began))
    cluster.start_api_server()
    return starts


def run(sizes=(1_000, 10_000)):
    with (
        tempfile.TemporaryDirectory(prefix="fancy-dns-bench-") as scratch,
        Cluster(Path(scratch, "cluster")) as cluster,
    ):
        cluster.install_crds()
        namespace = cluster.namespace()
        config = {"kubernetes": {"kubeconfig": namespace.kubeconfig(), "startup": "snapshot_first"}}
        resolver = Resolver(Path(scratch, "resolver"), config)
        (resolver.directory / "lists").mkdir()
        listed = write_names(resolver.directory / "lists/big.txt", range(LISTED), "||%s^\n")
        namespace.apply(document("BlockList", "big", url=listed.as_uri()))
        rows, count = [], 0
        with resolver:
            for size in sizes:
                with ThreadPoolExecutor(4) as pool:
                    list(pool.map(namespace.apply, map(sample_object, range(count, count := size))))
                wait_for(lambda: resolver.status()["policy"]["objects"] > count, "the objects", 300)
                wait_for(lambda: not resolver.degraded(), "the list and the cluster", 300)
                edits, kubectl = time_edits(resolver, namespace)
                starts = time_starts(resolver, cluster)
                resolver.restart().wait_for_log("watching Kubernetes", 120)
                settled_cpu_seconds(resolver.process.pid)
                rows.append((size, edits, kubectl, starts, memory_mb(resolver.process.pid)))
        return rows


def p50_and_p95(seconds):
    return ", ".join(f"{percentile(seconds, share) * 1000:.0f} ms" for share in (0.5, 0.95))


def markdown(rows):
    header = [
        "Objects",
        "`kubectl apply` to the new answer: p50, p95",
        "kubectl's own run: p50, p95",
        "Start to first answer",
        "Idle memory",
    ]
    return table(
        header,
        [
            [
                f"{size:,}",
                p50_and_p95(edits),
                p50_and_p95(kubectl),
                f"{statistics.median(starts):.2f} s",
                f"{memory:.0f} MB",
            ]
            for size, edits, kubectl, starts, memory in rows
        ],
    )
