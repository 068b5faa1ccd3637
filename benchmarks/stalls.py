"""Notices when the machine itself stands still, as a virtual one does whenever its host takes a core away.

A process on each core sleeps for 2 ms at a time, with real-time priority so that no server can hold it up. If
it oversleeps, so did everything else on that core.
"""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

_STALL_SECONDS = 0.008
# Around a stall: how uncertain a query's sending time is, and how long the queue then takes to empty.
_BEFORE, _AFTER = 0.1, 0.3


@contextmanager
def watching():
    """Gives a list, which afterwards holds each stall's start and end on the monotonic clock."""
    watchers = [
        subprocess.Popen([sys.executable, "-IS", __file__, str(core)], stdout=subprocess.PIPE, text=True)
        for core in range(os.cpu_count())
    ]
    stalls = []
    try:
        for watcher in watchers:
            watcher.stdout.readline()
        yield stalls
    finally:
        for watcher in watchers:
            watcher.kill()
            stalls += [tuple(map(float, line.split())) for line in watcher.communicate()[0].splitlines()]


def outside(stalls, latencies, began, rate):
    """The latencies of the queries that were sent, at a fixed rate from `began`, while there was no stall."""
    spans = [((start - _BEFORE - began) * rate, (end + _AFTER - began) * rate) for start, end in stalls]
    return [
        each for number, each in enumerate(latencies) if not any(low <= number <= high for low, high in spans)
    ]


def _watch(core):
    try:
        os.sched_setaffinity(0, {core})
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    except OSError:  # without that priority a busy server would pass for a stall, so none is reported
        return
    print("watching", flush=True)
    while True:
        start = time.monotonic()
        time.sleep(0.002)
        if (end := time.monotonic()) - start > _STALL_SECONDS:
            print(start, end, flush=True)


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
