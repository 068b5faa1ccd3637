"""An upstream that says what the test tells it to, over UDP and TCP."""

import re
import socket
import threading
from contextlib import suppress
from typing import NamedTuple

import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rdata
import dns.rdatatype
import dns.rrset

from tests.lab.ports import free_port

SOA = "test. 300 IN SOA ns.test. admin.test. 1 3600 600 86400 60"


class Seen(NamedTuple):
    message: dns.message.Message
    tcp: bool
    peer: tuple

    @property
    def name(self):
        return self.message.question[0].name.to_text(omit_final_dot=True).lower()


def rrsets(*lines):
    """`a.test. 300 IN A 10.0.0.1` and the like. Names need no final dot, and the class is optional."""
    found = {}
    for line in lines:
        name, ttl, rtype, data = re.fullmatch(r"(\S+) +(?:(\d+) +)?(?:IN +)?(\S+) +(.*)", line).groups()
        owner = dns.name.from_text(name)
        rdata = dns.rdata.from_text("IN", rtype, data, origin=dns.name.root, relativize=False)
        key = (owner, rdata.rdclass, rdata.rdtype, rdata.covers())
        found.setdefault(key, dns.rrset.RRset(*key)).add(rdata, int(ttl or 300))
    return list(found.values())


def reply(query, *answer, rcode="NOERROR", authority=(), additional=(), flags=""):
    response = dns.message.make_response(query, recursion_available=True)
    response.set_rcode(dns.rcode.from_text(rcode))
    response.flags |= dns.flags.from_text(flags)
    response.answer, response.authority, response.additional = (
        rrsets(*lines) for lines in (answer, authority, additional)
    )
    return response


class ScriptedUpstream:
    """By default it answers from the records given to `add`, follows their CNAMEs, and else says NXDOMAIN.

    `on(name, script)` takes a name over, and `script` takes over all of them. A script gets a `Seen` on a thread
    of its own, so it may wait. It returns a message, bytes, a list of those, or None for silence.
    """

    def __init__(self, *lines, host="127.0.0.1", port=None):
        self.host, self.port = host, port or free_port()
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self.seen = []
        self.script = self.from_records
        self._scripts = {}
        self._records = []
        self._connections = []
        self.add(*lines)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.udp = socket.socket(family, socket.SOCK_DGRAM)
        self.udp.bind((host, self.port))
        self._tcp = socket.create_server((host, self.port), family=family)
        self._closed = False
        _spawn(self._serve_udp)
        _spawn(self._accept)

    def add(self, *lines):
        """Adds records, in place of any with the same name and type."""
        new = rrsets(*lines)
        replaced = {(rrset.name, rrset.rdtype) for rrset in new}
        self._records = [old for old in self._records if (old.name, old.rdtype) not in replaced] + new

    def on(self, name, script):
        self._scripts[name] = script

    def asked(self, name):
        return [seen for seen in self.seen if seen.name == name]

    def from_records(self, seen):
        response = reply(seen.message)
        name, qtype = seen.message.question[0].name, seen.message.question[0].rdtype
        for _ in range(20):
            here = {rrset.rdtype: rrset for rrset in self._records if rrset.name == name}
            if qtype in here:
                response.answer.append(here[qtype])
                return response
            if dns.rdatatype.CNAME not in here:
                response.set_rcode(dns.rcode.NOERROR if here else dns.rcode.NXDOMAIN)
                break
            response.answer.append(here[dns.rdatatype.CNAME])
            name = here[dns.rdatatype.CNAME][0].target
        response.authority = rrsets(SOA)
        return response

    def close(self):
        self._closed = True
        for sock in (self.udp, self._tcp, *self._connections):
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)  # wakes the thread that waits on it
            sock.close()

    def _serve_udp(self):
        with suppress(OSError):
            while not self._closed:
                packet, peer = self.udp.recvfrom(65535)
                if packet:
                    _spawn(self._answer, packet, False, peer, lambda wire, to=peer: self.udp.sendto(wire, to))

    def _accept(self):
        with suppress(OSError):
            while True:
                connection, peer = self._tcp.accept()
                self._connections.append(connection)
                _spawn(self._serve_tcp, connection, peer)

    def _serve_tcp(self, connection, peer):
        with suppress(OSError), connection, connection.makefile("rb") as stream:
            while length := stream.read(2):
                packet = stream.read(int.from_bytes(length))
                _spawn(
                    self._answer,
                    packet,
                    True,
                    peer,
                    lambda wire: connection.sendall(len(wire).to_bytes(2) + wire),
                )

    def _answer(self, packet, tcp, peer, send):
        seen = Seen(dns.message.from_wire(packet), tcp, peer)
        self.seen.append(seen)
        replies = self._scripts.get(seen.name, self.script)(seen) or []
        limit = 65535 if tcp else max(seen.message.payload, 512)
        for each in replies if isinstance(replies, list) else [replies]:
            wire = (
                each
                if isinstance(each, bytes)
                else each.to_wire(max_size=limit, prefer_truncation=True, want_shuffle=False)
            )
            with suppress(OSError):
                send(wire)


def _spawn(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()
