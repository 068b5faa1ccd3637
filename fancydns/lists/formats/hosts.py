"""Hosts files: `0.0.0.0 a.example b.example` blocks exactly those names."""

import re
from collections.abc import Sequence

from fancydns.lists.formats import domains
from fancydns.lists.formats.common import REDIRECT, is_sink
from fancydns.lists.rules import Rule, SkippedLineError

SHAPE = re.compile(r"(?:0|[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[0-9a-fA-F]*:[0-9a-fA-F:.]+(?:%\w+)?)\s")


def parse(line: str) -> Sequence[Rule]:
    if not SHAPE.match(line):
        return domains.parse(line)
    address, *names = line.partition("#")[0].split()
    if not names:
        raise SkippedLineError("an address with no name")
    if not is_sink(address):
        if all(name.lower() in domains.OWN_NAMES for name in names):
            return ()
        raise SkippedLineError(REDIRECT)
    rules: list[Rule] = []
    reason = None
    for name in names:
        try:
            rules += domains.parse(name)
        except SkippedLineError as skipped:
            reason = skipped.reason
    if reason:
        raise SkippedLineError(reason, rules)
    return rules
