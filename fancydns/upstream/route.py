"""A list of upstreams, and the order in which to ask them."""

from collections.abc import Sequence

from fancydns.upstream.server import Server

# One query in so many starts with an upstream that would not have been first, to see if it has improved.
_EXPLORE_EVERY = 50


class Route:
    def __init__(self, servers: Sequence[Server], fastest: bool = False) -> None:
        self.servers = tuple(servers)
        self.reserved_in_use = 0  # see Admission
        self.outstanding = 0
        self.fastest = fastest
        self._turn = 0

    @property
    def down(self) -> bool:
        return all(server.standing.down for server in self.servers)

    def order(self) -> Sequence[Server]:
        if len(self.servers) < 2:
            return self.servers
        order = sorted(self.servers, key=_by_cost if self.fastest else _by_health)
        self._turn += 1
        if self._turn % _EXPLORE_EVERY == 0:
            others = [
                server
                for server in order[1:]
                if server.standing.looping is None and (self.fastest or server.standing.failing)
            ]
            if others:
                neglected = min(others, key=lambda server: server.standing.asked_at)
                order.remove(neglected)
                order.insert(0, neglected)
        return order


def _by_health(server: Server) -> bool:
    return server.standing.shunned


def _by_cost(server: Server) -> tuple[bool, float]:
    return server.standing.shunned, server.standing.cost
