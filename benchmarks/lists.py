"""What large lists cost: memory, start and compile time beside dnsmasq and Unbound, and a refresh under load.

python -m benchmarks.lists [--sizes N ...] [--peer-size N] [--refresh-size N] [--rate QPS]
"""

import argparse
import os
import random
import re
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import dns.message
import dns.rcode

from benchmarks import manual, stalls
from benchmarks.processes import status_field
from fancydns.lists.offline import index_for
from fancydns.model.config import BlocklistConfig
from fancydns.wire.types import A
from tests.lab.lists_fixtures import ListServer, block_list, compilers_of, list_document
from tests.lab.ports import free_port
from tests.lab.programs import require
from tests.lab.resolver import Resolver

MB = 1e6
SAMPLE = 200_000  # names asked: enough to touch nearly every page of an index of 10 million
CONFIG = {"blocklist": {"mode": "nxdomain", "allow_networks": ["127.0.0.1/32"]}}
ENDINGS = ("com", "net", "org", "co.uk", "io", "xyz", "info")


def name_of(number):
    """Distinct names of about the length that real lists have, with no common stems to compress."""
    word = f"{number * 0x9E3779B97F4A7C15 % 2**48:012x}"
    return f"{word[:3]}.{word[3:]}.{ENDINGS[number % len(ENDINGS)]}"


def write_names(path, numbers, line):
    with path.open("w") as file:
        file.writelines(line % name_of(number) for number in numbers)
    return path


def write_queries(directory, numbers):
    sample = random.Random(0).choices(numbers, k=SAMPLE)
    return write_names(directory / "queries", sample, "%s A\n")


def memory(pid, field="VmRSS"):
    """In bytes. The resident size includes the mapped index."""
    return status_field(pid, field) * 1024


def children_cpu(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def wait_until_blocked(port, name):
    """Asks every 10 ms, and takes a reply however late it is."""
    query, deadline = dns.message.make_query(name, "A").to_wire(), time.monotonic() + 300
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
        client.setblocking(False)
        while time.monotonic() < deadline:
            client.sendto(query, ("127.0.0.1", port))
            time.sleep(0.01)
            with suppress(BlockingIOError):
                while dns.message.from_wire(client.recv(4096)).rcode() != dns.rcode.NXDOMAIN:
                    pass
                return
    raise TimeoutError(f"{name} was never blocked")


def dnsperf(port, queries, *options):
    return [require("dnsperf"), "-s", "127.0.0.1", "-p", str(port), "-d", str(queries), *options]


def memory_under_load(pid, port, queries):
    report = subprocess.run(
        dnsperf(port, queries, "-n", "1", "-q", "50"), capture_output=True, text=True
    ).stdout
    if not re.search(r"Response codes:\s+NXDOMAIN \d+ \(100\.00%\)\n", report):
        raise RuntimeError(f"a listed name was not blocked:\n{report}")
    return memory(pid)


def wait_for_compiler(resolver, watch_memory=True):
    """Returns the compiler's peak memory, once the list is loaded. Watching it takes CPU from a load test."""
    peak = 0
    while (status := resolver.api("/lists")[1]["items"][0])["busy"]:
        for _ in range(10):
            for pid in compilers_of(resolver.process.pid) if watch_memory else ():
                with suppress(OSError, TypeError):  # it has just ended
                    peak = max(peak, memory(pid, "VmHWM"))
            time.sleep(0.025)
    if status["error"]:
        raise RuntimeError(status["error"])
    return peak


@contextmanager
def subscribed(directory, numbers):
    """A resolver, not yet started, whose one list is served from `directory`/list."""
    directory.mkdir()
    path = write_names(directory / "list", numbers, "||%s^\n")

    def send(request):
        request.reply(b"", 200, {"Content-Length": path.stat().st_size})
        with path.open("rb") as file:
            request.connection.sendfile(file)

    server = ListServer()
    url = server.serve("/list", send)
    resolver = Resolver(directory, CONFIG, [list_document("big", url=url)], env={"no_proxy": "*"})
    try:
        yield resolver, url
    finally:
        resolver.kill()
        server.stop()


def lookup_microseconds(resolver, url, names):
    index = index_for([block_list("big", url=url)], BlocklistConfig(), resolver.data_dir)
    mask = index.mask_of("big")
    began = time.process_time()
    for name in names:
        index.match(name, A, mask, 0)
    return (time.process_time() - began) / len(names) * 1e6


def baseline_memory(directory):
    """With one rule that blocks the same queries, so that the replies and the log are the same size."""
    everything = list_document("all", entries=[f"||{ending}^" for ending in ENDINGS])
    with Resolver(directory / "baseline", CONFIG, [everything]) as resolver:
        return memory_under_load(resolver.process.pid, resolver.port, write_queries(directory, range(10**7)))


def measure_fancy_dns(directory, size, baseline):
    with subscribed(directory / f"size-{size}", range(size)) as (resolver, url):
        resolver.start()
        began = time.monotonic()
        peak = wait_for_compiler(resolver)
        load_seconds, cpu = time.monotonic() - began, children_cpu(resolver.process.pid)
        starts = []
        for _ in range(3):
            resolver.stop()
            began = time.monotonic()
            resolver.start(wait=False)
            wait_until_blocked(resolver.port, name_of(0))
            starts.append(time.monotonic() - began)
        total = memory_under_load(resolver.process.pid, resolver.port, write_queries(directory, range(size)))
        return {
            "server": "fancy-dns",
            "names": size,
            "memory_mb": total / MB,
            "growth_mb_per_million": (total - baseline) / size,
            "start_seconds": statistics.median(starts),
            "load_seconds_per_million": load_seconds / size * 1e6,
            "compile_cpu_seconds_per_million": cpu / size * 1e6,
            "compiler_peak_mb": peak / MB,
            "hit_microseconds": lookup_microseconds(
                resolver, url, [name_of(n % size) for n in range(SAMPLE)]
            ),
            "miss_microseconds": lookup_microseconds(
                resolver, url, [name_of(size + n) for n in range(SAMPLE)]
            ),
        }


def dnsmasq_command(directory, port, numbers):
    names = write_names(directory / "dnsmasq.conf", numbers, "address=/%s/\n")
    fixed = ["--keep-in-foreground", "--no-resolv", "--no-hosts", "--bind-interfaces", "--pid-file"]
    return [
        require("dnsmasq"),
        *fixed,
        "--listen-address=127.0.0.1",
        f"--port={port}",
        f"--conf-file={names}",
    ]


def unbound_command(directory, port, numbers):
    names = write_names(directory / "unbound.names", numbers, 'local-zone: "%s." always_nxdomain\n')
    (directory / "unbound.conf").write_text(
        f'server:\ninterface: 127.0.0.1@{port}\nusername: ""\nchroot: ""\npidfile: ""\nuse-syslog: no\n'
        f'module-config: "iterator"\nlocal-zone: "." refuse\ninclude: "{names}"\n'
    )
    return [require("unbound"), "-d", "-c", str(directory / "unbound.conf")]


def measure_peer(directory, server, command_for, size):
    """They keep no compiled form, so each start reads the whole list."""

    def start_and_memory(count):
        port = free_port()
        command = command_for(directory, port, range(count))
        began = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            wait_until_blocked(port, name_of(count - 1))
            seconds = time.monotonic() - began
            return seconds, memory_under_load(process.pid, port, write_queries(directory, range(count)))
        finally:
            process.kill()
            process.wait()

    (_, baseline), (seconds, total) = start_and_memory(1), start_and_memory(size)
    growth = (total - baseline) / size
    figures = {"memory_mb": total / MB, "growth_mb_per_million": growth, "start_seconds": seconds}
    return {"server": server, "names": size, **figures}


def measure_refresh(directory, size, rate):
    """A tenth of the list changes. The load asks for names that are in both versions."""
    changed = size // 10
    with subscribed(directory / "refresh", range(size)) as (resolver, _):
        resolver.start()
        wait_for_compiler(resolver)
        wait_until_blocked(resolver.port, name_of(0))
        write_names(resolver.directory / "list", range(changed, size + changed), "||%s^\n")
        queries = write_queries(directory, range(changed, size))
        command = dnsperf(
            resolver.port, queries, "-v", "-Q", str(rate), "-q", "5000", "-t", "2", "-l", "3600"
        )
        with (
            stalls.watching() as stalled,
            (directory / "replies").open("w") as out,
            subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL) as load,
        ):
            try:
                began = time.monotonic()
                resolver.api("/lists/refresh", "POST")
                wait_for_compiler(resolver, watch_memory=False)
                wait_until_blocked(resolver.port, name_of(size + changed - 1))
                seconds = time.monotonic() - began
                time.sleep(2.5)  # so that a query lost in the swap has timed out
            finally:
                load.send_signal(signal.SIGINT)
    text = (directory / "replies").read_text()
    replies = re.findall(r"^> (\w+) \S+ A ([0-9.]+)$", text, re.MULTILINE)
    in_order = [float(latency) * 1000 for _, latency in replies]
    latencies, unstalled = sorted(in_order), stalls.outside(stalled, in_order, began, rate)
    return {
        "names": size,
        "rate": rate,
        "seconds": seconds,
        "queries": len(replies),
        "lost": int(re.search(r"Queries lost:\s+(\d+)", text)[1]),
        "slipped": sum(code != "NXDOMAIN" for code, _ in replies),
        "p50_ms": manual.percentile(latencies, 0.5),
        "p99_ms": manual.percentile(latencies, 0.99),
        "max_ms": latencies[-1],
        "stalls": len(stalled),
        "unstalled_p99_ms": manual.percentile(unstalled, 0.99),
    }


def run(sizes=(1_000_000, 10_000_000), peer_size=1_000_000, refresh_size=5_000_000, rate=5000):
    with tempfile.TemporaryDirectory(prefix="fancy-dns-bench-") as scratch:
        directory = Path(scratch)
        baseline = baseline_memory(directory)
        servers = [measure_fancy_dns(directory, size, baseline) for size in sizes]
        servers.append(measure_peer(directory, "dnsmasq", dnsmasq_command, peer_size))
        servers.append(measure_peer(directory, "Unbound", unbound_command, peer_size))
        return {"servers": servers, "refresh": measure_refresh(directory, refresh_size, rate)}


SERVER_COLUMNS = {
    "Server": "{server}",
    "Names": "{names:,}",
    "Memory": "{memory_mb:.0f} MB",
    "Growth a million": "{growth_mb_per_million:.1f} MB",
    "Start to first block": "{start_seconds:.2f} s",
    "Fetch and compile, a million": "{load_seconds_per_million:.1f} s",
    "Compiler's CPU, a million": "{compile_cpu_seconds_per_million:.1f} s",
    "Compiler's peak": "{compiler_peak_mb:.0f} MB",
    "Lookup: listed, not listed": "{hit_microseconds:.1f}, {miss_microseconds:.1f} µs",
}
REFRESH_COLUMNS = {
    "Names refreshed": "{names:,}",
    "Took": "{seconds:.0f} s",
    "Queries": "{queries:,} at {rate:,}/s",
    "Lost": "{lost}",
    "Slipped through": "{slipped}",
    "p50": "{p50_ms:.2f} ms",
    "p99": "{p99_ms:.2f} ms",
    "Slowest": "{max_ms:.0f} ms",
    "Stalls of the machine": "{stalls}",
    "p99 outside them": "{unstalled_p99_ms:.2f} ms",
}


def table(columns, rows):
    def cell(template, row):
        with suppress(KeyError):  # it does not apply to this server
            return template.format(**row)
        return ""

    return manual.table(columns, [[cell(each, row) for each in columns.values()] for row in rows])


def markdown(figures):
    return f"{table(SERVER_COLUMNS, figures['servers'])}\n\n{table(REFRESH_COLUMNS, [figures['refresh']])}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], argument_default=argparse.SUPPRESS)
    parser.add_argument("--sizes", type=int, nargs="+", help="names in fancy-dns's list (1 and 10 million)")
    parser.add_argument("--peer-size", type=int, help="names for dnsmasq and Unbound (1 million)")
    parser.add_argument("--refresh-size", type=int, help="names refreshed under load (5 million)")
    parser.add_argument("--rate", type=int, help="queries a second during the refresh (5,000)")
    print(markdown(run(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
