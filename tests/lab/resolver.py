"""The real resolver, as a process on ports of its own."""

import http.client
import json
import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import dns.message
import dns.query
import dns.rcode

from tests.lab.ports import free_port
from tests.lab.programs import require
from tests.lab.service import Service, write_atomically
from tests.lab.waiting import wait_for

BIN = Path(sys.executable).parent
KEY = "the-key-that-tests-use"


def values(response):
    """The answer section's data, as text."""
    return [rdata.to_text() for rrset in response.answer for rdata in rrset]


def rcode(response):
    return dns.rcode.to_text(response.rcode())


def clock_at(moment):
    """The `env` for a resolver whose wall clock starts at `moment`. Its child processes keep the real one."""
    return {"PYTHONPATH": str(Path(__file__).with_name("clock")), "LAB_CLOCK": str(moment)}


class Resolver(Service):
    """`config` is laid over one with free ports, the API on, a bundle directory, and no upstreams.

    With `netns` the process and every client of these methods run in that namespace.
    """

    def __init__(self, directory, config=None, objects=(), args=(), env=None, netns=None, prefix=()):
        self.directory = Path(directory)
        self.bundles = self.directory / "bundles"
        self.data_dir = self.directory / "data"
        self.port, self.api_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.api_port}"
        self.args, self.env, self.netns, self.prefix = list(args), dict(env or {}), netns, list(prefix)
        self.bundles.mkdir(parents=True, exist_ok=True)
        usual = {
            "dns": {"udp": [f"127.0.0.1:{self.port}"]},
            "upstreams": [],
            "cache": {"persist": {"path": str(self.data_dir / "cache.db")}},
            "bundles": {"paths": [str(self.bundles)]},
            "api": {"enabled": True, "listen": [f"127.0.0.1:{self.api_port}"], "auth": {"api_keys": [KEY]}},
        }
        super().__init__(self.directory / "config.yaml", self.directory / "log", usual)
        self.configure(config or {})
        if objects:
            self.write_objects(objects)

    def write_objects(self, objects, name="objects.json"):
        write_atomically(
            self.bundles / name, json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        )

    def set_objects(self, objects):
        """Replaces the bundle, and returns when it is in force."""
        self.write_objects(objects)
        self.reload()

    def start(self, wait=True):
        self._log_start = self._log_file.stat().st_size if self._log_file.exists() else 0
        command = [BIN / "fancy-dns", "-config", self.config_file, *self.args]
        with self._log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [*(self.netns.prefix if self.netns else []), *self.prefix, *command],
                stdout=log,
                stderr=log,
                env=os.environ | self.env,
            )
        if wait:
            self.wait_for_log("answering queries", timeout=60)
        return self

    def wait_for_log(self, text, timeout=30):
        """Waits for `text` in what this run has logged."""

        def logged():
            ended = self.process.poll() is not None
            found = text.encode() in self._log_file.read_bytes()[self._log_start :]
            assert found or not ended, f"the resolver exited with {self.process.returncode}:\n{self.log}"
            return found

        wait_for(logged, f"{text!r} in the log", timeout)

    def restart(self):
        assert self.stop() == 0, self.log
        return self.start()

    def reload(self, changes=None):
        if changes:
            self.configure(changes)
        status, body = self.api("/reload", "POST")
        assert status == 200, body

    def ask(self, name, qtype="A", *, source=None, tcp=False, host="127.0.0.1", timeout=10, **options):
        """One query. `name` may be a whole message; `source`, such as 127.0.0.2, picks the client."""
        query = (
            name if isinstance(name, dns.message.Message) else dns.message.make_query(name, qtype, **options)
        )
        with self._inside():
            return (dns.query.tcp if tcp else dns.query.udp)(query, host, timeout, self.port, source=source)

    def values(self, name, qtype="A", **options):
        return values(self.ask(name, qtype, **options))

    def dig(self, *args):
        command = [require("dig"), "@127.0.0.1", "-p", str(self.port), "+tries=1", *args]
        with self._inside():
            return subprocess.run(command, capture_output=True, text=True).stdout

    def api(self, path, method="GET", key=KEY, body=None, headers=None):
        """The status and the body, decoded if it is JSON. `path` is below /api, but for /metrics."""
        connection = http.client.HTTPConnection("127.0.0.1", self.api_port, timeout=30)
        headers = ({"X-API-Key": key} if key else {}) | (headers or {})
        if body is not None:
            body, headers = json.dumps(body), {"Content-Type": "application/json"} | headers
        try:
            with self._inside():
                connection.request(method, path if path == "/metrics" else f"/api{path}", body, headers)
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        return response.status, json.loads(text) if "json" in response.getheader("Content-Type", "") else text

    def status(self):
        status, body = self.api("/status")
        assert status == 200, body
        return body

    def degraded(self):
        return self.status()["components"]["degraded"]

    def ctl(self, *args, **options):
        command = [BIN / "fancy-dnsctl", "--config", self.config_file, *args]
        with self._inside():
            return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)

    def _inside(self):
        return self.netns.entered() if self.netns else nullcontext()
