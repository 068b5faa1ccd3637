"""The names that the servers know, and the questions about them."""

import itertools
import random
from dataclasses import dataclass
from struct import pack

from benchmarks.lists import name_of as listed_name
from fancydns.wire.names import to_wire
from tests.lab.objects import document, group, rule, zone

CLIENT = "127.0.5.1"  # in one of the groups
UPSTREAM_ADDRESS = "198.51.100.1"
UPSTREAM_ZONE = (
    f"$TTL 3600\n@ SOA ns admin 1 3600 600 86400 300\n@ NS ns\nns A 127.0.0.1\n* A {UPSTREAM_ADDRESS}\n"
)
LOCAL_ADDRESS = "10.0.0.1"
_RECORDS_A_ZONE = 25

_never_asked = (f"m{number}.bench.example" for number in itertools.count())


@dataclass(frozen=True)
class World:
    names: int = 5_000
    groups: int = 50
    zones: int = 100
    listed: int = 1_000_000

    def cached(self):
        return [f"www{number}.bench.example" for number in range(self.names)]

    def local(self):
        return [f"h{host}.z{number}.lan" for number in range(self.zones) for host in range(_RECORDS_A_ZONE)]

    def blocked(self):
        return [
            listed_name(number) for number in random.Random(0).sample(range(self.listed), self.names // 2)
        ]

    def all_listed(self):
        return map(listed_name, range(self.listed))

    def objects(self, list_file):
        groups = [f"g{number}" for number in range(self.groups)]
        records = [f"h{host} A {LOCAL_ADDRESS}" for host in range(_RECORDS_A_ZONE)]
        return [
            document("BlockList", "big", url=list_file.as_uri()),
            *(
                group(name, f"127.{number // 250}.{number % 250 + 1}.0/24")
                for number, name in enumerate(groups)
            ),
            *(rule(name, "block", f"{name}.games.example", groups=[name]) for name in groups),
            *(zone(f"z{number}", f"z{number}.lan", *records) for number in range(self.zones)),
        ]

    def mixed(self, count):
        """85% cached, 10% blocked, 5% never asked before."""
        chooser, cached, blocked = random.Random(0), self.cached(), self.blocked()
        draws = (chooser.random() for _ in range(count))
        return [
            next(_never_asked) if draw < 0.05 else chooser.choice(blocked if draw < 0.15 else cached)
            for draw in draws
        ]


def new_names(count):
    return list(itertools.islice(_never_asked, count))


def write_queries(path, names, disguised=False):
    """Queries with EDNS, in dnsperf's binary format. `disguised` gives each its own letter case and cookie."""
    chooser = random.Random(0)
    with path.open("wb") as file:
        for name in names:
            options = b""
            if disguised:
                name = "".join(chooser.choice((letter, letter.upper())) for letter in name)
                options = pack("!HH", 10, 8) + chooser.randbytes(8)
            header, opt = pack("!6H", 0, 0x0100, 1, 0, 0, 1), pack("!BHHIH", 0, 41, 1232, 0, len(options))
            query = header + to_wire(name) + pack("!HH", 1, 1) + opt + options
            file.write(len(query).to_bytes(2) + query)
    return path
