"""A steady load on the node."""

import contextlib
import itertools
import re
import subprocess
import threading
import time

from tests.appliance.deployment import BUNDLE_NAME, CLUSTER_NAME
from tests.lab.hosts_site import NODE, PUBLIC_NAME
from tests.lab.programs import require

RATE = 100


@contextlib.contextmanager
def no_query_lost(site):
    """Sends 100 queries a second, each once, from a second before the block until a second after it."""
    # dnsperf is fed through a pipe, because at the end of its input it waits for every reply.
    command = (require("dnsperf"), "-s", NODE, "-q", "5000", "-t", "15")
    stop = threading.Event()
    with site.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as dnsperf:
        feeder = threading.Thread(target=_feed, args=(dnsperf.stdin, stop))
        feeder.start()
        try:
            time.sleep(1)
            yield
            time.sleep(1)
        finally:
            stop.set()
            feeder.join()
        report = dnsperf.communicate()[0]
    print(report)
    sent = int(re.search(r"Queries sent: +(\d+)", report)[1])
    assert sent >= 2 * RATE
    assert f"NOERROR {sent} (100.00%)" in report


def _feed(pipe, stop):
    began = time.monotonic()
    for count, name in enumerate(itertools.cycle((CLUSTER_NAME, BUNDLE_NAME, PUBLIC_NAME))):
        if stop.wait(max(0, began + count / RATE - time.monotonic())):
            return
        print(name, "A", file=pipe, flush=True)
