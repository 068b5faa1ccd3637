from ipaddress import ip_address

import pytest

from fancydns.policy.explain import explain
from fancydns.wire.types import A
from tests.lab.objects import block_list, group, override, rule, zone
from tests.lab.policies import NOON, compiled, moment

ADS = block_list("ads", "# a comment", "0.0.0.0 other.example ads.example")


def why(policy, name, client="10.0.0.1"):
    return explain(policy, name, A, ip_address(client), moment(NOON))


def overruled(report):
    return [(item["object"], item["would"], item["note"]) for item in report["overruled"]]


def test_a_block_names_the_lists_line_as_it_was_written():
    report = why(compiled(group("kids", "10.0.0.1"), ADS), "ads.example")
    assert report == {
        "name": "ads.example",
        "type": "A",
        "client": "10.0.0.1",
        "group": "kids",
        "outcome": "blocked",
        "object": "BlockList/ads",
        "source": "bundle.yaml",
        "rule": "0.0.0.0 other.example ads.example",
        "line": 2,
        "rcode": "NOERROR",
        "answer": ["ads.example. 60 IN A 0.0.0.0"],
        "route": None,
        "target": None,
        "until": None,
        "overruled": [],
    }


def test_everything_that_matched_and_lost_is_listed():
    policy = compiled(
        ADS,
        rule("weak", "allow", "example"),
        rule("strong", "block", "ads.example"),
        override("o", "ads.example", "10.0.0.2"),
        zone("z", "example", "ads A 10.0.0.3"),
    )
    report = why(policy, "ads.example")
    assert (report["object"], report["rule"]) == ("DomainRule/strong", "block suffix ads.example")
    assert overruled(report) == [
        ("DomainRule/weak", "allow", None),
        ("AddressOverride/o", "answer", None),
        ("DNSZone/z", "answer", None),
        ("BlockList/ads", "block", None),
    ]


def test_an_allow_shows_the_block_that_it_lifted():
    report = why(compiled(ADS, block_list("ok", "ads.example", action="allow")), "ads.example")
    assert (report["outcome"], report["object"], report["line"]) == ("forwarded", "BlockList/ok", 1)
    assert overruled(report) == [("BlockList/ads", "block", None)]


@pytest.mark.parametrize(
    ("weak", "strong"),
    [
        ("||a.ads.example^", "||ads.example^$important"),
        ("||a.ads.example^", "|a.ads.example^$important"),
        ("||a.ads.example^", "||Ads.example^$important"),
        ("@@||a.ads.example^", "@@||ads.example^|$important"),
    ],
)
def test_the_strongest_line_of_a_list_is_the_one_named(weak, strong):
    report = why(compiled(block_list("l", weak, strong)), "a.ads.example")
    assert (report["rule"], report["line"]) == (strong, 2)
    assert [item["rule"] for item in report["overruled"]] == [weak]


def test_a_list_that_is_idle_says_why():
    report = why(compiled(ADS, pauses={None: moment(NOON) + 60}), "ads.example")
    assert (report["outcome"], report["until"]) == ("forwarded", moment(NOON) + 60)
    assert overruled(report) == [("BlockList/ads", "block", "blocking is paused")]


def test_a_block_at_the_end_of_a_local_chain():
    report = why(compiled(ADS, override("o", "a.lan", cname="ads.example")), "a.lan")
    assert (report["object"], report["line"]) == ("BlockList/ads", 2)


def test_an_outsider():
    report = why(compiled(ADS), "ads.example", "8.8.8.8")
    assert (report["outcome"], report["group"], report["rcode"]) == ("refused", None, "REFUSED")
