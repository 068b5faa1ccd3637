"""What every source of objects offers."""

from typing import Protocol

from fancydns.model.contribution import Contribution
from fancydns.model.health import Health


class Source(Protocol):
    """Its constructor takes `on_change`, which it calls, from any thread, once `current()` is new."""

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def current(self) -> Contribution: ...

    def health(self) -> Health: ...
