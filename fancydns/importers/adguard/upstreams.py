"""AdGuard Home's lists of upstreams, in which `[/zone/]server` forwards one zone."""

from __future__ import annotations

import re

from fancydns.importers.forwarding import ForwardZones, Server, servers
from fancydns.importers.migration import Migration

_FOR_ZONES = re.compile(r"\[/(.*)/\](.*)")


def split_upstreams(
    lines: list[str], zones: ForwardZones, migration: Migration, group: str | None = None
) -> list[Server]:
    """Adds the forward zones, and returns the servers for everything else."""
    lines = [line for line in lines if not line.startswith("#")]
    general = [line for line in lines if not _FOR_ZONES.fullmatch(line)]
    for found in filter(None, map(_FOR_ZONES.fullmatch, lines)):
        for zone in found[1].split("/"):
            if zone.startswith("*."):
                migration.remark(f"the forward zone for {zone} takes in {zone[2:]} itself")
            zones.add(
                zone.removeprefix("*."), general if found[2].strip() == "#" else found[2].split(), group
            )
    return servers(general, migration)
