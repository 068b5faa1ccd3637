"""The bundle files as a source: watched, so that a change needs no reload."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from fancydns.loading.bundle import bundle_files
from fancydns.model.config import BundlesConfig
from fancydns.model.contribution import Contribution
from fancydns.model.health import Health
from fancydns.model.problems import Problem
from fancydns.sources.bundlefile import Signature, WatchedFile
from fancydns.sources.lastgood import LastGood

log = logging.getLogger(__name__)

# Polling, unlike inotify, also sees swapped links, directories that appear, and network mounts.
POLL_INTERVAL = 0.25
# With hundreds of files, idle polls are spaced out to stay near this share of a core.
_CPU_SHARE = 0.01
_LONGEST_INTERVAL = 1.0
# A file this young may change again without a change in its timestamps.
_CLOCK_TICK_NS = 20_000_000
_RETRY_INTERVAL = 10.0


class BundleSource:
    """Reads the bundles once in its constructor. `previous` hands on its last good objects.

    `last_good` keeps them across restarts. Nothing is written to it before `start`.
    """

    def __init__(
        self,
        config: BundlesConfig,
        on_change: Callable[[], None],
        previous: "BundleSource | None" = None,
        last_good: LastGood | None = None,
    ) -> None:
        self._config = config
        self._on_change = on_change
        self._last_good = last_good
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="bundles", daemon=True)
        self._files: dict[Path, WatchedFile] = previous._files if previous else {}
        self._seen: dict[Path, Signature] = {}
        self._path_problems: tuple[Problem, ...] | None = None
        self._retry_at = 0.0
        self._interval = POLL_INTERVAL
        self._current = Contribution()
        self._health = Health()
        self._update(at_once=True)

    def start(self) -> None:
        self._log_problems(())
        if self._config.paths or self._config.write_dir:
            self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(timeout=5)

    def current(self) -> Contribution:
        return self._current

    def health(self) -> Health:
        health, error = self._health, self._last_good and self._last_good.error
        return Health((*health.degraded, f"bundles: {error}"), health.details) if error else health

    def check(self) -> tuple[Problem, ...]:
        """The problems of the files as they are now, warnings included. Nothing in force changes."""
        return BundleSource(self._config, lambda: None, previous=self).current().problems

    def rescan(self) -> None:
        """Takes up every change now, without waiting for a file to settle."""
        self._announce(at_once=True)

    def poll(self) -> None:
        """Takes up the changes that have stood since the last poll, and so are not in mid-write."""
        self._announce(at_once=False)

    def _watch(self) -> None:
        while not self._stopping.wait(self._interval):
            try:
                self.poll()
                self._save()
            except Exception:
                log.exception("bundles: cannot take up a change; trying again")
                self._stopping.wait(_RETRY_INTERVAL)
        self._save()

    def _save(self) -> None:
        with self._lock:
            in_force = {path: file.objects for path, file in self._files.items() if file.objects}
            # The files of a directory that cannot be read are unknown, which is not the same as gone.
            complete = all(problem.warning for problem in self._path_problems or ())
        if self._last_good and complete:
            self._last_good.save(in_force)

    def _announce(self, *, at_once: bool) -> None:
        with self._lock:
            before = self._current
            self._update(at_once=at_once)
            changed = self._current is not before
        if changed:
            log.info("bundles changed: %d objects in %d files", len(self._current.objects), len(self._files))
            self._log_problems(before.problems)
            self._on_change()

    def _log_problems(self, known: tuple[Problem, ...]) -> None:
        old = set(known)
        for problem in [problem for problem in self._current.problems if problem not in old][:20]:
            log.log(logging.INFO if problem.warning else logging.WARNING, "%s", problem)

    def _update(self, *, at_once: bool) -> None:
        started = time.thread_time()
        seen, path_problems = self._scan()
        affordable = min((time.thread_time() - started) / _CPU_SHARE, _LONGEST_INTERVAL)
        self._interval = max(POLL_INTERVAL, affordable) if seen == self._seen else POLL_INTERVAL
        # An unreadable file may heal with no change that shows, as when descriptors ran out.
        retry = at_once or time.monotonic() >= self._retry_at
        if retry:
            self._retry_at = time.monotonic() + _RETRY_INTERVAL
        if not at_once and seen.keys() != self._seen.keys():
            # Wait a poll, so that a rename, or an editor's delete-and-write, is taken as one change.
            self._seen = seen
            return
        files = {}
        for path, signature in seen.items():
            file = self._files.get(path, WatchedFile())
            stale = signature != file.signature or (retry and file.content is None)
            if stale and (at_once or signature == self._seen[path]):
                file = self._reread(file, path, None if _is_young(signature) else signature)
            files[path] = file
        self._seen = seen
        self._publish(files, path_problems)

    def _reread(self, file: WatchedFile, path: Path, signature: Signature | None) -> WatchedFile:
        file = file.reread(path, signature)
        doubtful = path not in self._files and (file.problems or not file.objects)
        if doubtful and self._last_good and (saved := self._last_good.load(path)):
            return WatchedFile(objects=saved).reread(path, signature)
        return file

    def _scan(self) -> tuple[dict[Path, Signature], tuple[Problem, ...]]:
        """Every bundle in precedence order, and the trouble with the paths themselves."""
        write_dir = self._config.write_dir
        seen: dict[Path, Signature] = {}
        problems = []
        for root in filter(None, (*self._config.paths, write_dir)):
            try:
                found = {path: _signature(path) for path in bundle_files(root)}
            except FileNotFoundError:
                found = {}
                if root != write_dir:
                    problems.append(
                        Problem("does not exist; it is read once it does", str(root), warning=True)
                    )
            except OSError as error:
                found = {
                    path: file.signature or ()
                    for path, file in self._files.items()
                    if path.is_relative_to(root)
                }
                problems.append(Problem(f"cannot be read: {error.strerror}", str(error.filename or root)))
            if root == write_dir:
                seen = {path: signature for path, signature in seen.items() if path not in found}
            seen |= found
        return seen, tuple(problems)

    def _publish(self, files: dict[Path, WatchedFile], path_problems: tuple[Problem, ...]) -> None:
        unchanged = list(files.items()) == list(self._files.items()) and path_problems == self._path_problems
        self._files, self._path_problems = files, path_problems
        if unchanged:
            return
        objects = [
            found for file in files.values() for found in sorted(file.objects, key=lambda found: found.name)
        ]
        problems = (*path_problems, *(each for file in files.values() for each in file.problems + file.notes))
        self._health = _health(files, problems)
        if (latest := Contribution(tuple(objects), problems)) != self._current:
            self._current = latest


def _signature(path: Path) -> Signature:
    try:
        stat = path.stat()
    except OSError:
        return ()
    return stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _is_young(signature: Signature) -> bool:
    return bool(signature) and abs(time.time_ns() - signature[-1]) < _CLOCK_TICK_NS


def _health(files: dict[Path, WatchedFile], problems: tuple[Problem, ...]) -> Health:
    errors = [problem for problem in problems if not problem.warning]
    kept = sum(file.kept for file in files.values())
    details = {
        "files": len(files),
        "objects": sum(len(file.objects) for file in files.values()),
        "last_good": kept,
    }
    if not errors:
        return Health((), details)
    more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    serving = ", serving their last good versions" if kept else ""
    return Health((f"bundles: objects rejected{serving}: {errors[0]}{more}",), details)
