"""Network namespaces, in which a test may use any address and any port."""

import ctypes
import os
import secrets
import subprocess
from contextlib import contextmanager

from tests.lab.programs import require, require_root

_NETWORK_NAMESPACE = 0x40000000


class Netns:
    """A namespace with only loopback, until it is linked to another."""

    def __init__(self):
        require_root()
        self._ip = require("ip")
        self.name = f"fdns-{secrets.token_hex(4)}"
        self.prefix = [self._ip, "netns", "exec", self.name]
        subprocess.run([self._ip, "netns", "add", self.name], check=True)
        self.ip("link", "set", "lo", "up")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        subprocess.run([self._ip, "netns", "delete", self.name], check=True)

    def ip(self, *args):
        subprocess.run([self._ip, "-netns", self.name, *args], check=True)

    def run(self, *command, **options):
        return subprocess.run(
            [*self.prefix, *command], text=True, capture_output=True, **{"check": True} | options
        )

    def add_address(self, address, device="lo"):
        self.ip("address", "add", address, "dev", device, *(["nodad"] if ":" in address else []))

    def link(self, other, addresses, other_addresses, device="eth0"):
        """Joins two namespaces by a cable. Each end is called `device`."""
        self.ip("link", "add", device, "type", "veth", "peer", "name", device, "netns", other.name)
        for side, own in ((self, addresses), (other, other_addresses)):
            for address in own:
                side.add_address(address, device)
            side.ip("link", "set", device, "up")

    @contextmanager
    def entered(self):
        """The sockets, threads and processes that this thread makes meanwhile are in the namespace."""
        home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        away = os.open(f"/run/netns/{self.name}", os.O_RDONLY)
        try:
            _enter(away)
            yield self
        finally:
            _enter(home)
            os.close(home)
            os.close(away)


def _enter(fd):
    if ctypes.CDLL(None, use_errno=True).setns(fd, _NETWORK_NAMESPACE):
        raise OSError(ctypes.get_errno(), "setns failed")
