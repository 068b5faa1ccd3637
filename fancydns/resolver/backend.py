"""The running resolver, as its API sees it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fancydns import __version__
from fancydns.model.config import Upstream
from fancydns.model.health import Health
from fancydns.model.objects import Object
from fancydns.resolver.explanation import explain_live
from fancydns.telemetry.counters import Counters
from fancydns.telemetry.querylog import QueryLog
from fancydns.telemetry.statistics import Statistics

if TYPE_CHECKING:
    from fancydns.resolver.resolver import Resolver

_USUAL_KUBECONFIG = Path("/etc/fancy-dns/kubeconfig")


class ResolverBackend:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver

    @property
    def counters(self) -> Counters:
        return self._resolver.counters

    @property
    def statistics(self) -> Statistics:
        return self._resolver.statistics

    def query_log(self) -> QueryLog | None:
        return self._resolver.parts.query_log

    def degraded(self) -> list[str]:
        return _degraded(self._healths())

    def status(self) -> dict[str, Any]:
        resolver, healths = self._resolver, self._healths()
        policy, merged = resolver.engine.policy, resolver.builder.merged
        return {
            "version": __version__,
            "started": resolver.started,
            "components": {"degraded": _degraded(healths)}
            | {name: dict(each.details) for name, each in healths.items()},
            "policy": {
                "digest": policy.digest,
                "objects": len(policy.objects),
                "builds": resolver.builder.builds,
                "problems": [problem.as_json() for problem in (*merged.problems, *policy.problems)],
                "shadowed": [shadowed.as_json() for shadowed in (*merged.shadowed, *policy.shadowed)],
            },
            "pauses": self._pauses(),
        }

    def ready(self) -> bool:
        cluster = self._resolver.parts.cluster
        return self._resolver.listening and (cluster is None or cluster.loaded())

    def reload(self) -> None:
        self._resolver.inbox.reload().result()

    def flush(self, name: str | None) -> int:
        return self._resolver.engine.flush(name)

    def pause(self, seconds: float, group: str | None) -> dict[str, Any]:
        resolver = self._resolver
        if group is not None and group not in resolver.engine.policy.groups:
            raise KeyError(group)
        with resolver.builder.lock:
            resolver.builder.pause(seconds, group)
            resolver.rebuild()
        return {"pauses": self._pauses()}

    def explain(self, name: str, qtype: int, client: str | None) -> dict[str, Any]:
        return explain_live(self._resolver.engine, name, qtype, client)

    def objects(self) -> Sequence[Object[Any]]:
        return [
            each for contribution in self._resolver.parts.contributions() for each in contribution.objects
        ]

    def lists(self) -> list[dict[str, Any]]:
        return self._resolver.parts.lists.statuses()

    def refresh_lists(self, name: str | None) -> None:
        self._resolver.parts.lists.refresh(name)

    def settings(self) -> dict[str, Any]:
        config = self._resolver.parts.config
        return {
            "upstreams": ["the system's nameservers"]
            if config.upstreams is None
            else _texts(config.upstreams),
            "upstream_options": {"strategy": config.upstream_options.strategy},
            "upstream_sets": {name: _texts(upstreams) for name, upstreams in config.upstream_sets.items()},
            "forward_zones": [
                {
                    "zone": forward.zone or ".",
                    "upstreams": _texts(forward.upstreams),
                    "groups": None if forward.groups is None else list(forward.groups),
                    "exceptGroups": list(forward.except_groups),
                    "filter": forward.filter,
                }
                for forward in config.forward_zones
            ],
            "blocklist": {"enabled": config.blocklist.enabled, "mode": config.blocklist.mode},
        }

    def _pauses(self) -> list[dict[str, Any]]:
        return [{"group": group, "until": until} for group, until in self._resolver.builder.pauses().items()]

    def _healths(self) -> dict[str, Health]:
        resolver = self._resolver
        parts = {**resolver.parts.by_name(), "statistics": resolver.statistics, "api": resolver.api}
        healths = {"config": self._config_health()} | resolver.engine.health()
        healths |= {name: part.health() for name, part in parts.items()}
        if resolver.data_dir:
            healths["data_dir"] = resolver.data_dir.health()
        return healths

    def _config_health(self) -> Health:
        resolver = self._resolver
        path = resolver.invocation.config
        degraded = [] if resolver.listening else ["dns: not answering yet"]
        packaged = path is not None and path.parent == _USUAL_KUBECONFIG.parent
        if packaged and not resolver.parts.config.kubernetes.active and os.path.lexists(_USUAL_KUBECONFIG):
            degraded.append(
                f"kubernetes: {_USUAL_KUBECONFIG} exists but is not used; set kubernetes.kubeconfig in {path}"
            )
        return Health(
            tuple(degraded), {"path": str(path) if path else None, "reload_error": resolver.refusal}
        )


def _degraded(healths: dict[str, Health]) -> list[str]:
    return [reason for health in healths.values() for reason in health.degraded]


def _texts(upstreams: Sequence[Upstream]) -> list[str]:
    return [str(upstream) for upstream in upstreams]
