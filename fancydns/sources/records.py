"""The records file as a source, followed through plain writes and the kubelet's swaps of `..data`."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from fancydns.loading.text import read_text
from fancydns.model.config import RecordsFileConfig
from fancydns.model.contribution import Contribution
from fancydns.model.health import Health
from fancydns.model.problems import InvalidError
from fancydns.sources.records_format import parse_records

log = logging.getLogger(__name__)

POLL_SECONDS = 0.15
# A file that is empty, missing or broken for less than this is taken to be in the middle of a write.
SETTLE_SECONDS = 0.5
MAX_BYTES = 16 << 20

_Version = tuple[int, ...] | None


class RecordsFileSource:
    """The constructor reads the file, and raises InvalidError if it is broken."""

    def __init__(self, config: RecordsFileConfig, on_change: Callable[[], None]) -> None:
        assert config.path is not None
        self._config, self._path, self._on_change = config, config.path, on_change
        self._contribution = Contribution()
        self._text: str | None = None
        self._error: str | None = None
        self._take(self._read())
        self._version: _Version | bool = False  # The version of the file that has been dealt with.
        self._doubted: tuple[_Version, float] | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="records file", daemon=True)

    def start(self) -> None:
        self._log_records()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def current(self) -> Contribution:
        return self._contribution

    def health(self) -> Health:
        error = self._error
        degraded = (f"records file: keeping the last good records: {error}",) if error else ()
        return Health(degraded, {"path": str(self._path), "names": self._count(), "error": error})

    def _run(self) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            self._poll()

    def _poll(self) -> None:
        version = _version_of(self._path)
        if version == self._version:
            return
        try:
            text = self._read()
            if not text.strip() and not self._has_settled(version):
                return
            changed = self._take(text)
        except InvalidError as error:
            if not self._has_settled(version):
                return
            if str(error) != self._error:
                log.warning("keeping the last good records: %s", error)
            self._error = str(error)
        else:
            self._error = None
            if changed:
                self._log_records()
                self._on_change()
        self._doubted = None
        # File times are coarse: a second write within the same tick would look like this version.
        just_written = version is not None and 0 <= time.time_ns() - version[-1] < 50_000_000
        self._version = False if just_written else version

    def _has_settled(self, version: _Version) -> bool:
        if self._doubted is None or self._doubted[0] != version:
            self._doubted = (version, time.monotonic())
        return time.monotonic() - self._doubted[1] >= SETTLE_SECONDS and _version_of(self._path) == version

    def _read(self) -> str:
        try:
            self._path.stat()
        except FileNotFoundError:
            return ""
        except OSError:
            pass  # Reading it gives the error its proper form.
        return read_text(self._path, limit=MAX_BYTES)

    def _take(self, text: str) -> bool:
        if text == self._text:
            return False
        self._contribution = parse_records(text, str(self._path), self._config)
        self._text = text
        return True

    def _count(self) -> int:
        return len(self._contribution.hosts[0].addresses)

    def _log_records(self) -> None:
        log.info("read %d names from %s", self._count(), self._path)
        for problem in self._contribution.problems:
            log.warning("%s", problem)


def _version_of(path: Path) -> _Version:
    """Follows links, so a swap of `..data` shows as another inode."""
    try:
        status = path.stat()
    except OSError as error:
        return None if isinstance(error, FileNotFoundError) else (error.errno or 0,)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
