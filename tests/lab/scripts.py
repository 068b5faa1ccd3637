"""Scripts for a ScriptedUpstream."""

import threading

from tests.lab.upstream import reply


def silent(_seen):
    return None


def failing(rcode):
    return lambda seen: reply(seen.message, rcode=rcode)


def answering(address, ttl=300):
    """Gives every name the same address."""
    return lambda seen: reply(seen.message, f"{seen.name} {ttl} A {address}")


class Gate:
    """Holds every query until `open` is called."""

    def __init__(self, script):
        self._script = script
        self._opened = threading.Event()
        self.open = self._opened.set

    def __call__(self, seen):
        return self._script(seen) if self._opened.wait(60) else None
