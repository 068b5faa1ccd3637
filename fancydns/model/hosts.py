"""Names that come from outside the objects: the records file and discovery."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address
from typing import Literal


@dataclass(frozen=True)
class HostTable:
    """Addresses and aliases by name. `owners` says what claimed a name, as in `Ingress/web/shop`."""

    kind: Literal["records", "discovery"]
    source: str
    addresses: Mapping[str, tuple[IPv4Address | IPv6Address, ...]] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    owners: Mapping[str, str] = field(default_factory=dict)
    ttl: int = 0
    groups: tuple[str, ...] | None = None
    except_groups: tuple[str, ...] = ()
