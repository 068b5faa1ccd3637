"""The query log, as the resolver sees it.

For each query the query thread appends two ready-made lines to `pending`, which come from `client` and `entry`.
All further work is done in another process.
"""

from __future__ import annotations

import time
from array import array
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fancydns.model.health import Health
from fancydns.telemetry.logprocess import LogProcess
from fancydns.telemetry.logstore.filters import Filter
from fancydns.telemetry.logstore.frames import HEADER, client, entry
from fancydns.wire.types import rcode_name, type_name

if TYPE_CHECKING:
    from fancydns.model.config import QueryLogConfig

__all__ = ["QueryLog", "client", "entry"]

FILE_NAME = "querylog.db"
_SETTLE_SECONDS = 0.5
_DEGRADED_SECONDS_AFTER_DROP = 60.0


class QueryLog:
    def __init__(self, config: QueryLogConfig, data_dir: Path) -> None:
        self.pending: list[bytes] = []
        self.path = data_dir / FILE_NAME
        self._marks = [0.0, time.time()]
        self._retention = config.retention
        max_bytes = int(config.max_size_mb * 2**20)
        self.process = LogProcess(*map(str, (self.path, config.retention, max_bytes, config.anonymize)))

    def start(self) -> None:
        self.process.start()

    def stop(self) -> None:
        self.process.stop()

    def mark(self, now: float) -> None:
        """Gives the time of the queries that are appended from here on. For the query thread."""
        self._marks += (len(self.pending), now)

    def flush(self) -> None:
        """Hands over what is pending, without ever waiting. For the query thread."""
        marks, self._marks = self._marks, [0.0, time.time()]
        if count := len(self.pending) // 2:
            times, lines = array("d", marks).tobytes(), b"".join(self.pending)
            self.pending.clear()
            self.process.send(count, HEADER.pack(count, len(times), len(lines)) + times + lines)

    def search(self, wanted: Filter, limit: int) -> list[dict[str, Any]]:
        """The newest queries that fit, newest first. Raises UnreadableLogError."""
        from fancydns.telemetry.logstore import reader

        self.process.settle(_SETTLE_SECONDS)
        since = max(wanted.since, time.time() - self._retention)
        rows = reader.search(self.path, wanted._replace(since=since), limit)
        return [row | {"type": type_name(row["type"]), "rcode": rcode_name(row["rcode"])} for row in rows]

    def leaders(self, since: int, step: int, limit: int) -> dict[str, list[tuple[str, int]]]:
        """The top `names`, `blocked` names and `clients`. Raises UnreadableLogError."""
        from fancydns.telemetry.logstore import reader

        self.process.settle(_SETTLE_SECONDS)
        return reader.leaders(self.path, since, step, limit)

    def health(self) -> Health:
        process = self.process
        degraded: tuple[str, ...] = ()
        if process.error:
            degraded = (f"query log: {process.error}",)
        elif time.monotonic() - process.last_drop < _DEGRADED_SECONDS_AFTER_DROP:
            degraded = (f"query log: entries were dropped ({process.dropped} so far)",)
        details = {"stored": process.stored, "dropped": process.dropped, "bytes": self._size()}
        return Health(degraded, details | {"pid": process.pid})

    def _size(self) -> int:
        size = 0
        for suffix in ("", "-wal"):
            with suppress(OSError):
                size += Path(f"{self.path}{suffix}").stat().st_size
        return size
