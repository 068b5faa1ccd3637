"""What a component says about itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Health:
    """`degraded` goes to the status's `components.degraded`, and `details` to `components.<name>`."""

    degraded: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
