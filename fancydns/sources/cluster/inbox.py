"""Where the watchers leave what they see, to be taken in batches that are safe to apply."""

import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from fancydns.sources.cluster.client import ClusterError, Document
from fancydns.sources.cluster.resources import Resource

# One edit is passed on almost at once. The more that come in a row, the longer we wait for the next.
_QUIET_PER_CHANGE = 0.02
_LONGEST_QUIET = 0.15
_LONGEST_HOLD = 2.0


class Feed(NamedTuple):
    """What one watcher follows: a collection in a namespace ("*" is all), or one named item of it."""

    resource: Resource
    namespace: str
    name: str | None = None

    def __str__(self) -> str:
        if self.name:
            return f"{self.resource.plural} {self.namespace}/{self.name}"
        return f"{self.resource.plural} in {'all namespaces' if self.namespace == '*' else self.namespace}"


@dataclass
class Changes:
    """Documents by `namespace/name`; None is a deletion. If `whole`, all that is not here is gone too."""

    whole: bool = False
    documents: dict[str, Document | None] = field(default_factory=dict)

    def gone(self, known: Iterable[str]) -> list[str]:
        if self.whole:
            return [key for key in known if self.documents.get(key) is None]
        return [key for key, document in self.documents.items() if document is None and key in known]


class Batch(NamedTuple):
    changes: dict[Feed, Changes]
    # Each feed that is not in sync, with its error; None while its first attempt is under way.
    unsynced: dict[Feed, ClusterError | None]


class Inbox:
    """Changes to the `together` feeds are held back unless all of them are in sync.

    The kinds refer to one another, so a view with some kinds new and others old could be a policy that
    nobody ever wrote.
    """

    def __init__(self, together: Iterable[Feed], others: Iterable[Feed]) -> None:
        self._together = frozenset(together)
        self._unsynced: dict[Feed, ClusterError | None] = dict.fromkeys([*self._together, *others])
        self._changes: dict[Feed, Changes] = {}
        self._condition = threading.Condition()
        self._news = False
        self._in_a_row = 0
        self._last_change = 0.0
        self._closed = False

    def listed(self, feed: Feed, documents: Iterable[Document]) -> None:
        changes = Changes(whole=True, documents={_key(document): document for document in documents})
        with self._condition:
            self._changes[feed] = changes
            self._unsynced.pop(feed, None)
            self._announce()

    def changed(self, feed: Feed, document: Document, deleted: bool) -> None:
        with self._condition:
            self._changes.setdefault(feed, Changes()).documents[_key(document)] = (
                None if deleted else document
            )
            if feed in self._together:
                self._in_a_row += 1
                self._last_change = time.monotonic()
            self._announce()

    def failed(self, feed: Feed, error: ClusterError) -> None:
        with self._condition:
            self._unsynced[feed] = error
            self._announce()

    def close(self) -> None:
        with self._condition:
            self._closed = True
            self._announce()

    def take(self) -> Batch | None:
        """Waits for news, and for a burst to end. None once closed."""
        with self._condition:
            self._condition.wait_for(lambda: self._news)
            latest = time.monotonic() + _LONGEST_HOLD
            while not self._closed and (left := min(self._quiet_at(), latest) - time.monotonic()) > 0:
                self._condition.wait(left)
            if self._closed:
                return None
            self._news, self._in_a_row = False, 0
            held = self._together if self._together & self._unsynced.keys() else frozenset()
            ready = {feed: self._changes.pop(feed) for feed in list(self._changes) if feed not in held}
            return Batch(ready, dict(self._unsynced))

    def _quiet_at(self) -> float:
        return self._last_change + min(_QUIET_PER_CHANGE * self._in_a_row, _LONGEST_QUIET)

    def _announce(self) -> None:
        self._news = True
        self._condition.notify()


def _key(document: Document) -> str:
    return f"{document['metadata'].get('namespace')}/{document['metadata'].get('name')}"
