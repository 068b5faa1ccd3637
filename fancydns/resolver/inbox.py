"""What the main thread is asked to do. Signal handlers and any thread may post; only it takes."""

import queue
import time
from concurrent.futures import Future
from typing import Literal

from fancydns.model.problems import InvalidError, Problem

# Changes that come in a burst, as from one `kubectl apply`, make one rebuild: it waits for a moment of quiet,
# but never for long.
_QUIET_SECONDS = 0.04
_LONGEST_DELAY = 1.0

Reload = Future[None]
Task = Literal["stop", "rebuild", "idle"] | Reload


class Inbox:
    def __init__(self) -> None:
        self._posted: queue.SimpleQueue[Task] = queue.SimpleQueue()  # its put() is safe in a signal handler
        self._first_change: float | None = None
        self._last_change = 0.0

    def stop(self) -> None:
        self._posted.put("stop")

    def changed(self) -> None:
        self._posted.put("rebuild")

    def reload(self) -> Reload:
        """The result says when the new config is in force, or why it is not."""
        result = Reload()
        self._posted.put(result)
        return result

    def refuse_waiting_reloads(self) -> None:
        """For the end, as whoever asked for one is waiting."""
        while not self._posted.empty():
            if isinstance(task := self._posted.get(), Future):
                task.set_exception(InvalidError([Problem("the resolver is stopping")]))

    def take(self, timeout: float) -> Task:
        """The next task, or `idle` after `timeout`."""
        deadline = time.monotonic() + timeout
        while True:
            now = time.monotonic()
            due = deadline
            if self._first_change is not None:
                rebuild_at = min(self._last_change + _QUIET_SECONDS, self._first_change + _LONGEST_DELAY)
                if now >= rebuild_at:
                    self._first_change = None
                    return "rebuild"
                due = min(due, rebuild_at)
            if now >= deadline:
                return "idle"
            try:
                task = self._posted.get(timeout=due - now)
            except queue.Empty:
                continue
            if task != "rebuild":
                return task
            self._last_change = time.monotonic()
            self._first_change = self._first_change or self._last_change
