"""The second level, in Valkey. Its client blocks, so it runs on threads of its own and posts to the loop."""

import logging
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable
from typing import Any

import valkey

from fancydns.cache.entries import TIMES
from fancydns.cache.shared_flushes import ENTRY_PREFIX, SharedFlushes
from fancydns.model.health import Health
from fancydns.model.problems import printable
from fancydns.net.loop import Loop, Timer
from fancydns.wire.types import MAX_MESSAGE

log = logging.getLogger(__name__)

# A miss waits this long for Valkey. After one late reply, none waits until Valkey has proved quick again.
PATIENCE = 0.025
_SOCKET_TIMEOUT = 2.0
_CHECK_SECONDS = 1.0
_MOST_QUEUED = 4096
_BATCH = 64
_LARGEST_VALUE = 4 + TIMES.size + MAX_MESSAGE


class _Read:
    """Ends once: with Valkey's reply or when patience runs out, whichever is first."""

    def __init__(self, key: bytes, done: Callable[[bytes | None], None]) -> None:
        self.key = key
        self.done: Callable[[bytes | None], None] | None = done
        self.timer: Timer | None = None

    def end(self, entry: bytes | None) -> None:
        done, self.done = self.done, None
        if done and self.timer:
            self.timer.cancel()
            done(entry)


class SharedCache:
    """`on_flush` is called on the loop when another replica has flushed. Raises ValueError for a bad URL."""

    def __init__(self, loop: Loop, url: str, on_flush: Callable[[str | None], object]) -> None:
        self.url = url
        self.hits = 0
        self._loop = loop
        self._client = _client(url)
        self._flushes = SharedFlushes(_client(url), lambda name: loop.post(lambda: on_flush(name)))
        self._reads: deque[_Read] = deque(maxlen=_MOST_QUEUED)
        self._writes: deque[tuple[bytes, bytes, int]] = deque(maxlen=_MOST_QUEUED)
        self._work = threading.Event()
        self._stopped = False
        self._quick = False
        self._checked_at = -_CHECK_SECONDS
        self._slow_checks = 0
        self._error: str | None = None
        self._late = 0
        self._rejected = 0

    def start(self) -> None:
        self._work.set()
        threading.Thread(target=self._run, name="valkey", daemon=True).start()
        self._flushes.start()

    def stop(self) -> None:
        self._stopped = True
        self._work.set()
        self._flushes.stop()

    @property
    def worth_asking(self) -> bool:
        """Not while it may still hold what this resolver has flushed."""
        return self._quick and not self._flushes.unsent

    def get(self, key: bytes, done: Callable[[bytes | None], None]) -> None:
        read = _Read(key, done)
        read.timer = self._loop.call_later(PATIENCE, lambda: self._give_up(read))
        self._reads.append(read)
        self._work.set()

    def put(self, key: bytes, entry: bytes, seconds: int) -> None:
        if self._error is None:
            self._writes.append((key, entry, seconds))
            self._work.set()

    def flush(self, name: str | None) -> None:
        self._flushes.send(name)

    def health(self) -> Health:
        trouble = self._error and f"unusable: {self._error}"
        if not trouble and self._slow_checks >= 3:
            trouble = f"takes over {PATIENCE * 1000:g} ms to reply, so it is not waited for"
        details = {
            "enabled": True,
            "in_use": self.worth_asking,
            "hits": self.hits,
            "late": self._late,
            "rejected": self._rejected,
            "unsent_flushes": len(self._flushes.unsent),
            "error": trouble or self._flushes.error,
        }
        return Health((f"valkey: {details['error']}",) if details["error"] else (), details)

    def _give_up(self, read: _Read) -> None:
        self._late += 1
        self._quick = False
        read.end(None)

    def _run(self) -> None:
        while not self._stopped:
            self._work.wait(_CHECK_SECONDS)
            self._work.clear()
            try:
                self._check()
                while (self._reads or self._writes) and not self._stopped:
                    self._exchange()
            except Exception as error:  # the client has no one type for what a wrong peer can make it raise
                self._fail(printable(str(error))[:200] or type(error).__name__)
                time.sleep(_CHECK_SECONDS)
                self._work.set()
        self._client.close()

    def _check(self) -> None:
        if time.monotonic() < self._checked_at + _CHECK_SECONDS:
            return
        if not self._quick:
            self._client.ping()  # connecting does not count towards the time
        self._checked_at = time.monotonic()
        self._client.ping()
        self._quick = time.monotonic() - self._checked_at < PATIENCE / 2
        self._slow_checks = 0 if self._quick else self._slow_checks + 1
        if self._error:
            log.info("valkey works again")
        self._error = None

    def _fail(self, error: str) -> None:
        if self._error is None:
            log.warning("valkey is unusable, so answers come from the upstreams: %s", error)
        self._quick, self._error = False, error
        self._reads.clear()
        self._writes.clear()

    def _exchange(self) -> None:
        reads = [read for read in _take(self._reads) if read.done]
        pipeline = self._client.pipeline(transaction=False)
        for read in reads:
            pipeline.getrange(ENTRY_PREFIX + read.key, 0, _LARGEST_VALUE)  # a huge value stays where it is
        for key, entry, seconds in _take(self._writes):
            pipeline.set(ENTRY_PREFIX + key, _checksum(key, entry) + entry, ex=seconds)
        replies = pipeline.execute(raise_on_error=False)
        entries = [self._opened(read.key, value) for read, value in zip(reads, replies, strict=False)]

        def deliver() -> None:
            for read, entry in zip(reads, entries, strict=True):
                read.end(entry)

        if reads:
            self._loop.post(deliver)

    def _opened(self, key: bytes, value: object) -> bytes | None:
        if (
            isinstance(value, bytes)
            and len(value) > 4 + TIMES.size
            and value[:4] == _checksum(key, value[4:])
        ):
            return value[4:]
        self._rejected += bool(value)
        return None


def _client(url: str) -> Any:
    client = valkey.from_url(url, socket_timeout=_SOCKET_TIMEOUT, socket_connect_timeout=_SOCKET_TIMEOUT)  # type: ignore[no-untyped-call]
    client.connection_pool.connection_class(**client.connection_pool.connection_kwargs)  # tries the options
    return client


def _checksum(key: bytes, entry: bytes) -> bytes:
    return zlib.crc32(entry, zlib.crc32(key)).to_bytes(4)


def _take(queue: deque[Any]) -> list[Any]:
    return [queue.popleft() for _ in range(min(len(queue), _BATCH))]
