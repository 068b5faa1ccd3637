"""Which groups of clients an object, a forward zone or a host table is for."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, Protocol

DEFAULT_GROUP = "default"


class Scoped(Protocol):
    @property
    def groups(self) -> Iterable[str] | None: ...

    @property
    def except_groups(self) -> Iterable[str] | None: ...


class Audience(NamedTuple):
    groups: frozenset[str] | None = None
    excepted: frozenset[str] = frozenset()

    @classmethod
    def of(cls, scoped: Scoped) -> Audience:
        if scoped.groups is None and not scoped.except_groups:
            return EVERYBODY
        groups = None if scoped.groups is None else frozenset(scoped.groups)
        return cls(groups, frozenset(scoped.except_groups or ()))

    @property
    def targeted(self) -> bool:
        """Whether it names its groups, which ranks it above something that is for everybody."""
        return self.groups is not None

    def admits(self, group: str) -> bool:
        return (self.groups is None or group in self.groups) and group not in self.excepted

    def names(self) -> frozenset[str]:
        return self.excepted | self.groups if self.groups else self.excepted


EVERYBODY = Audience()
