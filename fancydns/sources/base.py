"""What every source of objects offers."""

from typing import Protocol

from fancydns.model.contribution import Contribution
from fancydns.model.health import Health


class Source(Protocol):
    """A source takes `on_change` in its constructor, and calls it, from any thread, once `current()` is new."""

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def current(self) -> Contribution: ...

    def health(self) -> Health: ...
