"""Zones and overrides, asked of the real resolver and decoded by dnspython."""

import dns.flags
import dns.name
import dns.rdatatype
import dns.reversename
import pytest

from tests.lab.objects import group, override, zone
from tests.lab.resolver import rcode, values

LONG_TEXT = "k=" + "x" * 700
# What is written in the zone, and what dnspython makes of the answer.
RECORDS = [
    ("A", "192.168.1.99", "192.168.1.99"),
    ("AAAA", "FD00:0::99", "fd00::99"),
    ("CAA", '0 issue "ca.example"', '0 issue "ca.example"'),
    ("DS", "1 13 2 " + "ab" * 32, "1 13 2 " + "ab" * 32),
    ("HINFO", "arm linux", '"arm" "linux"'),
    ("HTTPS", "1 . alpn=h2 port=8443", '1 . alpn="h2" port="8443"'),
    ("MX", "10 nas", "10 nas.home.arpa."),
    ("NAPTR", '1 2 "s" "SIP+D2U" "" _sip._udp', '1 2 "s" "SIP+D2U" "" _sip._udp.home.arpa.'),
    ("PTR", "nas", "nas.home.arpa."),
    ("SRV", "0 5 5060 sip.example.", "0 5 5060 sip.example."),
    ("SSHFP", "4 2 " + "cd" * 32, "4 2 " + "cd" * 32),
    ("SVCB", "0 nas", "0 nas.home.arpa."),
    ("TLSA", "3 1 1 " + "ef" * 32, "3 1 1 " + "ef" * 32),
    ("TXT", "v=DMARC1; p=none", '"v=DMARC1; p=none"'),
    ("URI", '1 1 "https://nas.home.arpa/"', '1 1 "https://nas.home.arpa/"'),
]
OBJECTS = [
    zone(
        "home",
        "Home.Arpa.",
        *(f"all {rtype} {written}" for rtype, written, _ in RECORDS),
        "NAS A 192.168.1.10",
        "Bücher A 192.168.1.11",
        f"long TXT {LONG_TEXT}",
        "printer.office A 192.168.1.12",
        "*.apps A 192.168.1.13",
        "db.apps TXT database",
        "files CNAME share",
        "share CNAME nas",
        "public CNAME www.example.test.",
        "ping CNAME pong",
        "pong CNAME ping",
        "out CNAME back.example.test.",
    ),
    group("guests", "127.0.0.2"),
    zone("guests", "home.arpa", "portal A 192.168.9.1", groups=["guests"]),
    zone("split", "split.test", "inside A 192.168.1.14", fallthrough=True),
    override("git", "git.example.test", "192.168.1.20"),
]


@pytest.fixture(scope="module")
def upstream(start_module_upstream):
    return start_module_upstream(
        "www.example.test CNAME cdn.example.test",
        "cdn.example.test A 203.0.113.1",
        "git.example.test A 203.0.113.2",
        "git.example.test AAAA 2001:db8::2",
        "git.example.test HTTPS 1 . ipv4hint=203.0.113.2",
        "git.example.test MX 10 mail.example.test",
        "code.example.test CNAME git.example.test",
        "back.example.test CNAME out.home.arpa",
        "split.test A 203.0.113.3",
        "www.split.test A 203.0.113.4",
    )


@pytest.fixture(scope="module")
def resolver(start_module_resolver, upstream):
    return start_module_resolver({"upstreams": [upstream.address]}, OBJECTS)


def authority(response):
    return [(rrset.name.to_text(), dns.rdatatype.to_text(rrset.rdtype)) for rrset in response.authority]


@pytest.mark.parametrize(("rtype", "expected"), [(rtype, expected) for rtype, _, expected in RECORDS])
def test_every_common_type(resolver, rtype, expected):
    response = resolver.ask("all.home.arpa", rtype)
    assert values(response) == [expected]
    assert response.flags & dns.flags.AA
    assert response.answer[0].ttl == 300


def test_soa_and_ns_are_supplied(resolver):
    assert resolver.values("home.arpa", "NS") == ["localhost."]
    assert resolver.ask("home.arpa", "SOA").answer[0][0].minimum == 300


@pytest.mark.parametrize(
    ("name", "qtype", "expected"),
    [
        ("nas", "MX", "NOERROR"),
        ("office", "A", "NOERROR"),
        ("db.apps", "A", "NOERROR"),
        ("x.db.apps", "A", "NXDOMAIN"),
        ("nothing", "A", "NXDOMAIN"),
    ],
)
def test_negative_answers_carry_the_soa(resolver, name, qtype, expected):
    response = resolver.ask(f"{name}.home.arpa", qtype)
    assert (rcode(response), response.answer, authority(response)) == (expected, [], [("home.arpa.", "SOA")])


def test_a_wildcard_answers_under_the_name_asked(resolver):
    response = resolver.ask("a.b.apps.home.arpa")
    assert (response.answer[0].name.to_text(), values(response)) == ("a.b.apps.home.arpa.", ["192.168.1.13"])


def test_case_and_idns_make_no_difference(resolver):
    assert resolver.values("nAs.HOME.arpa.") == ["192.168.1.10"]
    assert resolver.values(dns.name.from_unicode("Bücher.home.arpa")) == ["192.168.1.11"]


def test_a_long_text_is_served_whole(resolver):
    assert resolver.ask("long.home.arpa", "TXT").flags & dns.flags.TC
    record = resolver.ask("long.home.arpa", "TXT", tcp=True).answer[0][0]
    assert b"".join(record.strings).decode() == LONG_TEXT


def test_chains_are_followed_to_their_addresses(resolver):
    assert resolver.values("files.home.arpa") == ["share.home.arpa.", "nas.home.arpa.", "192.168.1.10"]
    assert resolver.values("public.home.arpa") == ["www.example.test.", "cdn.example.test.", "203.0.113.1"]


@pytest.mark.parametrize("name", ["ping.home.arpa", "out.home.arpa"])
def test_a_loop_is_servfail_even_through_an_upstream(resolver, name):
    assert rcode(resolver.ask(name)) == "SERVFAIL"


def test_an_override_leaves_no_way_round_and_leaves_mail_alone(resolver):
    assert resolver.values("git.example.test") == ["192.168.1.20"]
    for qtype in ("AAAA", "HTTPS", "SVCB"):
        response = resolver.ask("git.example.test", qtype)
        assert (rcode(response), response.answer) == ("NOERROR", [])
    assert resolver.values("git.example.test", "MX") == ["10 mail.example.test."]


def test_a_public_cname_to_an_overridden_name_gets_the_local_address(resolver):
    assert resolver.values("code.example.test") == ["git.example.test.", "192.168.1.20"]
    assert resolver.values("code.example.test", "AAAA") == ["git.example.test."]


def test_fallthrough(resolver):
    answers = [resolver.values(name) for name in ("inside.split.test", "split.test", "www.split.test")]
    assert answers == [["192.168.1.14"], ["203.0.113.3"], ["203.0.113.4"]]


def test_reverse_lookups_never_leave(resolver, upstream):
    assert resolver.values(dns.reversename.from_address("192.168.1.10"), "PTR") == ["nas.home.arpa."]
    assert resolver.values(dns.reversename.from_address("fd00::99"), "PTR") == ["all.home.arpa."]
    assert rcode(resolver.ask(dns.reversename.from_address("192.168.1.200"), "PTR")) == "NXDOMAIN"
    assert [seen.name for seen in upstream.seen if seen.name.endswith(".arpa")] == []


def test_no_answer_crosses_between_groups(resolver):
    for _ in range(2):
        assert resolver.values("nas.home.arpa") == ["192.168.1.10"]
        assert rcode(resolver.ask("nas.home.arpa", source="127.0.0.2")) == "NXDOMAIN"
        assert resolver.values("portal.home.arpa", source="127.0.0.2") == ["192.168.9.1"]
        assert rcode(resolver.ask("portal.home.arpa")) == "NXDOMAIN"
