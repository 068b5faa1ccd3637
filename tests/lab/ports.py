"""Loopback ports for the servers that tests start."""

import random
import socket

# Below the kernel's ephemeral range, so that no client socket takes the port before the server binds it.
_RANGE = range(10000, 32000)
_random = random.SystemRandom()
_held = []


def free_port():
    """A port that is free for UDP and TCP, and that no other test process has been given."""
    while True:
        port = _random.choice(_RANGE)
        claim = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        try:
            claim.bind(f"\0fancy-dns-test-port-{port}")
            for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM):
                with socket.socket(socket.AF_INET, kind) as probe:
                    probe.bind(("", port))
        except OSError:
            claim.close()
            continue
        _held.append(claim)
        if len(_held) > 200:
            _held.pop(0).close()
        return port
