import gc
import sys
import tracemalloc

from fancydns.cache.entries import TIMES
from fancydns.cache.memory import SHARDS, MemoryCache


def cache_of(limit):
    cache = MemoryCache()
    cache.limit = limit
    return cache


def finish(cache):
    while cache.busy:
        cache.step()


def test_the_limit_bounds_real_memory_under_churn():
    tracemalloc.start()
    cache = cache_of(2**21)
    for count in range(40_000):
        cache.put(b"%030d" % count, bytes(60 + count % 100))
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 0.7 * 2**21 < used < 1.05 * 2**21
    assert cache.evictions == 40_000 - len(cache)


def test_an_entry_in_use_outlives_a_flood():
    cache = cache_of(2**21)
    cache.put(b"popular", b"answer")
    for count in range(40_000):
        cache.put(b"%030d" % count, bytes(60))
        assert cache.get(b"popular") == b"answer"
    assert cache.get(b"%030d" % 0) is None


def test_large_entries_and_a_smaller_limit_are_honoured():
    cache = cache_of(2**20)
    for count in range(100):
        cache.put(b"%d" % count, bytes(65000))
        assert cache.size <= 2**20
    cache.limit = 2**17
    finish(cache)
    assert len(cache) == 2


def test_replacing_and_removing_keep_the_size_right():
    cache = cache_of(2**20)
    cache.put(b"a", bytes(100))
    cache.put(b"a", bytes(20))
    cache.fill([(b"a", b"older"), (b"b", b"older")])
    assert cache.get(b"a") == bytes(20)
    cache.discard(b"a")
    cache.purge(lambda key: key == b"b")
    finish(cache)
    assert (cache.size, len(cache)) == (0, 0)


def test_sweeping_removes_only_what_has_expired():
    cache = cache_of(2**20)
    for expires in range(1000):
        cache.put(b"%d" % expires, TIMES.pack(0, expires))
    for _ in range(SHARDS):
        cache.sweep(899.5)
    assert len(cache) == 100


def test_the_garbage_collector_has_no_entry_to_track():
    cache = cache_of(2**20)
    cache.put(b"key", bytes(20))
    assert not gc.is_tracked(cache.get(b"key"))
    assert sys.version_info >= (3, 14) or not any(map(gc.is_tracked, cache.shards))


def test_a_purge_holds_at_once_and_works_in_small_steps():
    cache, counts = cache_of(2**24), []
    keys = [b"%d" % count for count in range(20_000)]
    cache.fill((key, b"old") for key in keys)
    cache.purge(lambda key: key.endswith(b"0"), counts.append)
    cache.step()
    assert len(cache) > 19_800
    assert [key for key in keys if cache.get(key) is None] == keys[::10]
    for key in keys[::100]:
        cache.put(key, b"new")
    finish(cache)
    assert (counts, len(cache)) == ([2000], 18_200)
    assert {cache.get(key) for key in keys[::100]} == {b"new"}


def test_a_lower_limit_is_reached_in_small_steps():
    cache = cache_of(2**24)
    cache.fill((b"%d" % count, b"old") for count in range(20_000))
    cache.limit = 2**20
    cache.put(b"one more", b"new")
    cache.step()
    assert len(cache) > 19_000
    finish(cache)
    assert 0.99 * 2**20 < cache.size <= 2**20
