"""How long the copy of a list outlives its object.

An object may be missing only because its source is: a cluster that has not synced, or a bundle being moved.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from fancydns.lists.store import Copy

SECONDS_IN_INDEX = 600.0
SECONDS_ON_DISK = 7 * 86400.0


def aged(copies: Mapping[str, Copy], wanted: Collection[str], now: float) -> dict[str, Copy]:
    """Notes since when each copy has been unused, and leaves out those whose time is up."""
    kept = {}
    for name, copy in copies.items():
        since = None if name in wanted else min(copy.unused_since or now, now)
        if since is None or now - since < SECONDS_ON_DISK:
            kept[name] = copy if since == copy.unused_since else replace(copy, unused_since=since)
    return kept


def belongs_in_index(copy: Copy | None, now: float) -> bool:
    return copy is not None and (copy.unused_since is None or now - copy.unused_since < SECONDS_IN_INDEX)
