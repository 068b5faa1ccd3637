"""Listening TCP sockets for the web servers."""

import errno
import socket
from collections.abc import Sequence

from fancydns.host.ports import describe_bind_error
from fancydns.model.config import Listen

_IP_FREEBIND = 15
_BACKLOG = 128


class BindError(OSError):
    """Its text names the address and, if it can be found, the owner."""


def listen_on(address: Listen, leaving: Sequence[socket.socket], *, early: bool) -> socket.socket:
    """`leaving` are our own sockets that are about to close. `early` binds an address that is not there yet."""
    overlapping = [sock for sock in leaving if sock.getsockname()[1] == address.port]
    try:
        sock = _new_socket(address)
    except OSError as error:
        raise BindError(describe_bind_error(error, *address, "tcp")) from None
    try:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, early)
        # A move from 127.0.0.1:8080 to :8080 has to share the port with the old socket for a moment.
        _share([sock, *overlapping], bool(overlapping))
        sock.bind(socket.getaddrinfo(_host(address, sock), address.port, flags=socket.AI_NUMERICHOST)[0][4])
        sock.listen(_BACKLOG)
        _share([sock], False)
    except OSError as error:
        sock.close()
        raise BindError(describe_bind_error(error, *address, "tcp")) from None
    finally:
        _share(overlapping, False)
    return sock


def _new_socket(address: Listen) -> socket.socket:
    if address.host and ":" not in address.host:
        return socket.socket(socket.AF_INET)
    try:
        sock = socket.socket(socket.AF_INET6)
    except OSError as error:
        if address.host or error.errno != errno.EAFNOSUPPORT:
            raise
        return socket.socket(socket.AF_INET)
    sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, bool(address.host))
    return sock


def _host(address: Listen, sock: socket.socket) -> str:
    return address.host or ("::" if sock.family == socket.AF_INET6 else "0.0.0.0")


def _share(sockets: Sequence[socket.socket], shared: bool) -> None:
    for sock in sockets:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
