"""Statistics, the query log and the metrics, through the real process."""

import json
import os
import re
import signal
import socket
from pathlib import Path

import dns.message
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

from tests.lab.objects import document
from tests.lab.waiting import wait_for

ROOT = Path(__file__).parents[2]
BLOCK = document("DomainRule", "ads", action="block", domains=["ads.test"])


def stats(resolver):
    return resolver.api("/stats")[1]


def log_state(resolver):
    return resolver.status()["components"]["query_log"]


def samples(resolver):
    families = text_string_to_metric_families(resolver.api("/metrics")[1])
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_statistics_and_the_log_survive_a_restart_and_totals_need_no_log(start_resolver, start_upstream):
    resolver = start_resolver({"upstreams": [start_upstream("www.test. 300 A 10.0.0.1").address]}, [BLOCK])
    for name in ("www.test", "www.test", "www.test", "ads.test"):
        resolver.ask(name)
    resolver.restart()
    resolver.ask("ads.test", source="127.0.0.2")
    wait_for(lambda: len(resolver.api("/queries")[1]["items"]) == 5)
    report = stats(resolver)
    assert [report["totals"][key] for key in ("queries", "blocked", "cached", "blocked_share")] == [
        5,
        2,
        2,
        0.4,
    ]
    assert sum(point["queries"] for point in report["series"]) == 5 and report["latency"]["count"] == 1
    assert report["top_names"] == [{"name": "www.test", "count": 3}]
    assert report["top_blocked"] == [{"name": "ads.test", "count": 2}]
    assert [(top["client"], top["count"]) for top in report["top_clients"]] == [
        ("127.0.0.1", 4),
        ("127.0.0.2", 1),
    ]

    resolver.reload({"query_log": {"enabled": False}})
    resolver.ask("ads.test")
    report = stats(resolver)
    assert (report["totals"]["queries"], report["top_names"]) == (6, [])
    assert resolver.api("/queries")[1] == {"enabled": False, "dropped": 0, "next": None, "items": []}

    resolver.reload({"query_log": {"enabled": True, "anonymize": True}})
    resolver.ask("ads.test")
    wait_for(lambda: [item["client"] for item in resolver.api("/queries")[1]["items"]] == ["127.0.0.0"] * 6)


def flood(resolver, count):
    """Asks for one long name many times over one connection, and checks that each query is answered."""
    query = dns.message.make_query(".".join(["x" * 60] * 4) + ".ads.test", "A").to_wire(prepend_length=True)
    with socket.create_connection(("127.0.0.1", resolver.port), 30) as sock, sock.makefile("rb") as replies:
        for _ in range(count // 100):
            sock.sendall(query * 100)
            for _ in range(100):
                assert replies.read(int.from_bytes(replies.read(2)))


def test_a_stopped_or_killed_log_process_costs_only_entries_and_they_are_counted(start_resolver):
    resolver = start_resolver(objects=[BLOCK])
    resolver.ask("first.ads.test")
    wait_for(lambda: resolver.api("/queries")[1]["items"])
    stopped, sent = log_state(resolver)["pid"], 1
    os.kill(stopped, signal.SIGSTOP)
    try:
        while not log_state(resolver)["dropped"] and sent < 1_000_000:
            flood(resolver, 20_000)
            sent += 20_000
        assert any("query log: entries were dropped" in reason for reason in resolver.degraded())
        assert stats(resolver)["totals"]["queries"] == sent
    finally:
        os.kill(stopped, signal.SIGKILL)
    wait_for(lambda: log_state(resolver)["pid"] not in (None, stopped))

    def accounted():
        resolver.api("/queries")
        state = log_state(resolver)
        return state["stored"] + state["dropped"] == sent and state

    dropped = wait_for(accounted)["dropped"]
    resolver.ask("last.ads.test")
    wait_for(lambda: resolver.api("/queries?limit=1")[1]["items"][0]["name"] == "last.ads.test")
    assert samples(resolver)["fancydns_query_log_dropped_total",] == dropped


def test_metrics_follow_what_happens(furnished):
    furnished.api("/cache/flush", "POST")
    for name in ("www.test", "www.test", "ads.test", "nas.home.arpa"):
        furnished.ask(name, source="127.0.0.2")
    found = samples(furnished)
    expected = {
        ("fancydns_queries_total", "kids", "forwarded"): 2,
        ("fancydns_queries_total", "kids", "blocked"): 1,
        ("fancydns_cache_hits_total",): 1,
        ("fancydns_cache_entries",): 1,
        ("fancydns_lookup_duration_seconds_count",): 1,
        ("fancydns_upstream_up", furnished.upstream.address): 1,
        ("fancydns_list_entries", "ads"): 2,
        ("fancydns_policy_shadowed",): 1,
        ("fancydns_degraded",): 0,
    }
    assert {key: found.get(key) for key in expected} == expected
    assert all(name.startswith("fancydns_") for name, *_ in found)


def test_the_clusters_metrics(start_resolver, kube):
    kube.apply(BLOCK)
    resolver = start_resolver(args=["-kubeconfig", kube.kubeconfig()])
    wait_for(lambda: ("fancydns_kubernetes_snapshot_timestamp_seconds",) in samples(resolver))
    found = samples(resolver)
    assert [found[f"fancydns_kubernetes_{name}",] for name in ("synced", "objects", "rejected_objects")] == [
        1,
        1,
        0,
    ]
    assert "synced, 1 object, snapshot saved" in resolver.ctl("status").stdout


def test_the_dashboard_the_alerts_and_the_manual_name_real_metrics(furnished):
    text = furnished.api("/metrics")[1]
    declared = set(re.findall(r"^# TYPE (\S+)", text, re.M))
    real = declared | {name for name, *_ in samples(furnished)}
    dashboard = json.loads((ROOT / "deploy/monitoring/grafana-dashboard.json").read_text())
    alerts = YAML(typ="safe").load(ROOT / "deploy/monitoring/alerts.yaml")
    for used in (dashboard, alerts):
        named = set(re.findall(r"fancydns_\w+", json.dumps(used)))
        assert len(named) > 10 and named <= real
    manual = (ROOT / "docs/monitoring.md").read_text().partition("## Metrics")[2].partition("\n## ")[0]
    first_cells = "".join(re.findall(r"^\|([^|]*)", manual, re.M))
    assert {f"fancydns_{name}" for name in re.findall(r"`(\w+)", first_cells)} == declared
