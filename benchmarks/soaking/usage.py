"""The memory, threads and descriptors of the resolver and its children."""

import time
from contextlib import suppress
from pathlib import Path

from benchmarks.processes import cpu_seconds, family, memory_mb, status_field

# How far the peak of the run's last third may be above that of its middle third: a share, and a margin.
_ALLOWED = {"Memory (MB)": (1.03, 2), "Threads": (1, 2), "Descriptors": (1.03, 50)}


class Usage:
    def __init__(self, pid):
        self._pid = pid
        self._samples = []
        self._cpu = []

    def step(self):
        with suppress(OSError, TypeError):  # a process may end as it is being read
            self._samples.append(_sample(self._pid))
            self._cpu.append((time.monotonic(), cpu_seconds(self._pid)))
        time.sleep(0.5)

    def rows(self):
        for column, (title, (share, margin)) in enumerate(_ALLOWED.items()):
            series = [sample[column] for sample in self._samples]
            third = len(series) // 3
            parts = series[:third], series[third : 2 * third], series[2 * third :]
            first, middle, last = (max(part, default=0) for part in parts)
            seen = f"peaks by thirds of the run: {first:.0f}, {middle:.0f}, {last:.0f}"
            yield title, seen, 0 < last <= middle * share + margin
        if len(self._cpu) > 1:
            (start, before), (end, after) = self._cpu[0], self._cpu[-1]
            yield "CPU", f"{(after - before) / (end - start):.0%} of one core", None


def _sample(pid):
    members = list(family(pid))
    threads = sum(status_field(each, "Threads") for each in members)
    descriptors = sum(1 for each in members for _ in Path(f"/proc/{each}/fd").iterdir())
    return memory_mb(pid), threads, descriptors
