"""The kernel's neighbour table: which MAC address each client on the link has."""

import os
import socket
from ipaddress import ip_address
from pathlib import Path
from struct import Struct

from fancydns.host.addresses import Address
from fancydns.host.netlink import dump

_GET_NEIGHBOURS = 30
_ROW = Struct("=BxxxiHBB")
_ADDRESS, _MAC = 1, 2
_MAC_SIZE = 6
_INCOMPLETE_FAILED_OR_NO_ARP = 0x01 | 0x20 | 0x40


def read_neighbours() -> dict[Address, str]:
    """MAC addresses, as `aa:bb:cc:dd:ee:ff`, by IP address. Raises OSError."""
    return {
        ip_address(attributes[_ADDRESS]): attributes[_MAC].hex(":")
        for (family, _, state, _, _), attributes in dump(_GET_NEIGHBOURS, _ROW)
        if family in (socket.AF_INET, socket.AF_INET6)
        and len(attributes.get(_MAC, b"")) == _MAC_SIZE
        and not state & _INCOMPLETE_FAILED_OR_NO_ARP
    }


def macs_visible() -> bool:
    """False in a pod that has a network of its own, and wherever the table cannot be read."""
    try:
        read_neighbours()
    except OSError:
        return False
    return "KUBERNETES_SERVICE_HOST" not in os.environ or _has_hardware_interface()


def _has_hardware_interface() -> bool:
    """A pod sees one only with `hostNetwork`."""
    return any(Path("/sys/class/net").glob("*/device"))
