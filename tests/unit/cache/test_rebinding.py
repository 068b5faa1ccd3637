import dns.flags
import pytest

from tests.lab.lookups_fixtures import decoded
from tests.lab.upstream import reply

ON = {"enabled": True, "except_zones": ["media.test"]}


@pytest.mark.parametrize(
    ("rtype", "private", "public"),
    [
        *(
            ("A", address, "198.51.100.1")
            for address in ("10.1.2.3", "172.31.0.1", "192.168.1.1", "127.0.0.1")
        ),
        *(("A", address, "172.32.0.1") for address in ("0.0.0.0", "169.254.1.1", "100.64.0.1")),
        *(
            ("AAAA", address, "2001:db8::1")
            for address in ("::", "::1", "fd12::1", "fe80::1", "::ffff:10.0.0.1")
        ),
        ("HTTPS", "1 . ipv4hint=198.51.100.1,10.0.0.1", '2 . ipv4hint="198.51.100.1"'),
        ("HTTPS", "1 svc.test. alpn=h2 ipv6hint=fd12::1", '2 . alpn="h2"'),
    ],
)
def test_private_addresses_are_removed(start_lookups, start_upstream, rtype, private, public):
    upstream = start_upstream("a.test CNAME b.test", f"b.test {rtype} {private}", f"b.test {rtype} {public}")
    rig = start_lookups(upstream, rebinding=ON)
    assert rig.values("a.test", rtype) == rig.values("a.test", rtype) == ["b.test.", public]
    assert rig.details("cache")["rebinding_blocked"] == 2


def test_exceptions_go_by_the_name_asked_and_forward_zones_are_exempt(start_lookups, start_upstream):
    upstream = start_upstream(
        "nas.media.test A 10.0.0.1", "sly.test CNAME nas.media.test", "nas.lan A 10.0.0.2"
    )
    rig = start_lookups(
        upstream, rebinding=ON, forward_zones=[{"zone": "lan", "upstreams": [upstream.address]}]
    )
    assert rig.values("nas.media.test") == ["10.0.0.1"]
    assert rig.values("sly.test") == ["nas.media.test."]
    assert rig.values("nas.lan", route="zone:0:lan") == ["10.0.0.2"]
    assert rig.values("nas.lan") == []


def test_turning_it_on_covers_what_is_cached_and_clears_ad(start_lookups, start_upstream):
    upstream = start_upstream()
    upstream.on("a.test", lambda seen: reply(seen.message, "a.test A 10.0.0.1", flags="AD"))
    rig = start_lookups(upstream)
    assert rig.values("a.test") == ["10.0.0.1"]
    rig.configure({"rebinding": ON})
    message = decoded(rig.find("a.test"))
    assert (message.rcode(), message.answer, message.flags & dns.flags.AD) == (0, [], 0)
