"""A resolver with something of everything, for the tests of the API, the metrics and fancy-dnsctl."""

import pytest

from tests.lab.lists_fixtures import ListServer
from tests.lab.objects import document
from tests.lab.resolver import KEY
from tests.lab.waiting import wait_for

READ_KEY = "the-key-that-only-looks"
METRICS_KEY = "the-key-that-only-scrapes"
ADS = b"0.0.0.0 ads.test\n||tracker.test^\nnews.test##.banner\n"


@pytest.fixture(scope="module")
def furnished(start_module_resolver, start_module_upstream):
    """It has the attributes `upstream` and `list_server` too."""
    upstream = start_module_upstream("www.test. 300 A 10.0.0.1", "ads.test. 300 A 10.0.0.2")
    lists = ListServer()
    nas = {"name": "nas", "type": "A", "values": ["10.1.1.1"]}
    config = {
        "upstreams": [upstream.address],
        "blocklist": {"allow_networks": ["127.0.0.0/8"]},
        "api": {"auth": {"api_keys": [KEY], "read_only_keys": [READ_KEY], "metrics_keys": [METRICS_KEY]}},
        "objects": [document("DNSZone", "home", zone="home.arpa", records=[nas])],
    }
    objects = [
        document("DNSZone", "home", zone="shadowed.arpa"),
        document("ClientGroup", "kids", clients=["127.0.0.2"]),
        document("BlockList", "ads", url=lists.serve("/ads", ADS)),
        document("DomainRule", "needed", action="allow", domains=["tracker.test"], groups=["kids"]),
    ]
    resolver = start_module_resolver(config, objects)
    wait_for(lambda: resolver.api("/explain?name=ads.test")[1]["outcome"] == "blocked")
    resolver.upstream, resolver.list_server = upstream, lists
    yield resolver
    lists.stop()
