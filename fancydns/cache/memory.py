"""The entries in memory, bounded in bytes. Those that have gone unused longest make room for new ones.

They are spread over many small dictionaries, so that growing, sweeping or saving one never stalls the query
thread. The dictionaries hold only bytes, which the garbage collector has no need to follow.
"""

from collections.abc import Callable, Iterable

from fancydns.cache.entries import TIMES

SHARDS = 256
# What an entry takes beyond its own bytes, as measured under churn: two object headers with their rounding,
# and its share of a dictionary.
_OVERHEAD = 170


class MemoryCache:
    def __init__(self) -> None:
        self.limit = 0
        self.size = 0
        self.evictions = 0
        self.changes = 0
        self.shards: tuple[dict[bytes, bytes], ...] = tuple({} for _ in range(SHARDS))
        self._swept = 0

    def __len__(self) -> int:
        return sum(map(len, self.shards))

    def get(self, key: bytes) -> bytes | None:
        shard = self.shards[hash(key) % SHARDS]
        entry = shard.pop(key, None)
        if entry is not None:
            shard[key] = entry  # a dictionary keeps its order, so the first key is the one unused longest
        return entry

    def put(self, key: bytes, entry: bytes) -> None:
        index = hash(key) % SHARDS
        shard = self.shards[index]
        if key in shard:
            self._remove(shard, key)
        size = len(key) + len(entry) + _OVERHEAD
        if self.size + size > self.limit:
            self._make_room(size, index)
        shard[key] = entry
        self.size += size
        self.changes += 1

    def fill(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        """Adds older entries, which push nothing out and replace nothing."""
        for key, entry in entries:
            shard = self.shards[hash(key) % SHARDS]
            size = len(key) + len(entry) + _OVERHEAD
            if self.size + size <= self.limit and key not in shard:
                shard[key] = entry
                self.size += size

    def discard(self, key: bytes) -> None:
        shard = self.shards[hash(key) % SHARDS]
        if key in shard:
            self._remove(shard, key)

    def discard_where(self, unwanted: Callable[[bytes], bool], containing: bytes = b"") -> int:
        """`containing` is a part of every unwanted key, which rules out most others without a call."""
        count = 0
        for shard in self.shards:
            for key in [key for key in shard if key.find(containing) >= 0 and unwanted(key)]:
                self._remove(shard, key)
                count += 1
        return count

    def clear(self) -> int:
        count = len(self)
        for shard in self.shards:
            shard.clear()
        self.size = 0
        self.changes += 1
        return count

    def resize(self, limit: int) -> None:
        self.limit = limit
        self._make_room(0, 0)

    def sweep(self, expired_before: float) -> None:
        """Removes what is of no more use from one dictionary; the next call takes the next one."""
        self._swept = (self._swept + 1) % SHARDS
        shard = self.shards[self._swept]
        for key in [key for key, entry in shard.items() if not TIMES.unpack_from(entry)[1] > expired_before]:
            self._remove(shard, key)

    def _make_room(self, size: int, index: int) -> None:
        while self.size and self.size + size > self.limit:
            if shard := self.shards[index % SHARDS]:
                self._remove(shard, next(iter(shard)))
                self.evictions += 1
            index += 1

    def _remove(self, shard: dict[bytes, bytes], key: bytes) -> None:
        self.size -= len(key) + len(shard.pop(key)) + _OVERHEAD
        self.changes += 1
