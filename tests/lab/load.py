"""Steady load from dnsperf."""

import re
import signal
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

from tests.lab.programs import require


@contextmanager
def steady_load(port, questions, directory, qps=1000, mode="udp"):
    """Gives an object that has `sent`, `lost` and `rcodes` afterwards. A query is lost after two seconds."""
    path = directory / f"questions-{mode}.txt"
    path.write_text("".join(f"{question}\n" for question in questions))
    command = [
        require("dnsperf"),
        "-s",
        "127.0.0.1",
        "-p",
        port,
        "-m",
        mode,
        "-d",
        path,
        "-Q",
        qps,
        "-l",
        200,
        "-t",
        2,
    ]
    result = SimpleNamespace()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield result
        finally:
            process.send_signal(signal.SIGINT)
            output = process.communicate()[0]
    result.sent = int(re.search(r"Queries sent: +(\d+)", output)[1])
    result.lost = int(re.search(r"Queries lost: +(\d+)", output)[1])
    result.rcodes = set(re.findall(r"([A-Z]+) \d+ \(", re.search(r"Response codes:(.*)", output)[1]))
