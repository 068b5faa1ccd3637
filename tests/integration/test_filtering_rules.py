"""Rules, groups, pauses and safe search, asked of the real resolver."""

import socket
import time
from datetime import UTC, datetime, timedelta

import dns.edns
import dns.message
import dns.query
import pytest

from tests.lab.objects import block_list, group, rule, schedule
from tests.lab.resolver import rcode, values
from tests.lab.waiting import wait_for

ADS = block_list("ads", "||ads.test^")
KID = "127.0.0.2"
BLOCKED, OPEN = ["0.0.0.0"], ["203.0.113.1"]


@pytest.fixture(scope="module")
def upstream(start_module_upstream):
    names = ("ads.test", "games.test", "www.google.de", "use-application-dns.net")
    return start_module_upstream(
        *(f"{name} A {OPEN[0]}" for name in names),
        "cloaked.test CNAME ads.test",
        "excused.test CNAME ads.test",
        "forcesafesearch.google.com A 203.0.113.2",
    )


@pytest.fixture(scope="module")
def resolver(start_module_resolver, upstream):
    return start_module_resolver({"upstreams": [upstream.address]})


def soon():
    return (datetime.now(UTC) + timedelta(seconds=4)).isoformat()


def test_a_block_names_its_cause_and_holds_for_a_cached_answer(resolver):
    resolver.set_objects([])
    assert resolver.values("games.test") == resolver.values("games.test") == OPEN
    resolver.set_objects([rule("games", "block", "games.test")])
    response = resolver.ask("games.test", use_edns=0)
    assert values(response) == BLOCKED
    assert [(error.code, error.text) for error in response.extended_errors()] == [
        (dns.edns.EDECode.BLOCKED, "blocked by DomainRule/games")
    ]


def test_the_other_block_modes(start_resolver):
    resolver = start_resolver({"blocklist": {"mode": "nxdomain"}}, [ADS])
    assert rcode(resolver.ask("ads.test")) == "NXDOMAIN"
    resolver.reload({"blocklist": {"mode": "refused"}})
    assert rcode(resolver.ask("ads.test")) == "REFUSED"


def test_a_cname_to_a_listed_name_is_blocked_unless_the_name_asked_is_allowed(resolver):
    resolver.set_objects([ADS, rule("excuse", "allow", "excused.test")])
    assert resolver.values("cloaked.test") == BLOCKED
    assert resolver.values("excused.test") == ["ads.test.", *OPEN]


def test_a_rule_expires_and_a_pause_ends_with_no_edit(resolver):
    end = soon()
    games = rule("games", "block", "games.test", expiresAt=end)
    resolver.set_objects([ADS, games, group("kids", KID, pausedUntil=end)])

    def answers():
        return resolver.values("games.test"), resolver.values("ads.test", source=KID)

    assert answers() == answers() == (BLOCKED, OPEN)
    assert resolver.values("ads.test") == BLOCKED
    wait_for(lambda: time.time() > datetime.fromisoformat(end).timestamp(), "the end")
    assert answers() == (OPEN, BLOCKED)


def test_pause_and_resume_switch_the_lists_and_not_the_rules(resolver):
    resolver.set_objects([ADS, group("kids", KID), rule("games", "block", "games.test")])
    assert resolver.values("ads.test", source=KID) == BLOCKED
    assert resolver.ctl("pause", "1h", "--group", "kids").returncode == 0
    assert (resolver.values("ads.test", source=KID), resolver.values("ads.test")) == (OPEN, BLOCKED)
    assert resolver.values("games.test", source=KID) == BLOCKED
    assert resolver.api("/pause?duration=0&group=kids", "POST")[0] == 200
    assert resolver.values("ads.test", source=KID) == BLOCKED
    assert resolver.api("/pause?duration=2s", "POST")[0] == 200
    assert resolver.values("ads.test") == OPEN
    wait_for(lambda: resolver.values("ads.test") == BLOCKED, "the pause's end", 10)


def write_time_zone(path, offset):
    """A TZif file (RFC 8536, version 1) of one fixed offset from UTC."""
    counts = b"".join(count.to_bytes(4) for count in (0, 0, 0, 0, 1, 4))
    path.write_bytes(b"TZif" + bytes(16) + counts + offset.to_bytes(4, signed=True) + b"\0\0ODD\0")


def test_schedules_turn_at_midnight_for_cached_answers(start_resolver, upstream, tmp_path):
    """Windows are in whole minutes, so the test makes a time zone in which midnight is seconds away."""
    resolver = start_resolver({"upstreams": [upstream.address]}, env={"PYTHONTZPATH": str(tmp_path)})
    midnight = int(time.time()) + 5
    write_time_zone(tmp_path / "Odd", -(midnight % 86400))
    evening, morning = schedule("23:00", "24:00", timezone="Odd"), schedule("00:00", "01:00", timezone="Odd")
    resolver.set_objects(
        [rule("r", "block", "games.test", schedule=evening), block_list("l", "ads.test", schedule=morning)]
    )

    def answers():
        return (
            resolver.values("games.test"),
            resolver.values("ads.test"),
            resolver.values("cloaked.test")[-1:],
        )

    assert answers() == answers() == (BLOCKED, OPEN, OPEN)
    wait_for(lambda: time.time() > midnight, "midnight")
    assert answers() == (OPEN, BLOCKED, BLOCKED)


def test_safe_search_is_for_its_group_alone(resolver):
    resolver.set_objects([group("kids", KID, safeSearch=True)])
    assert resolver.values("www.google.de") == OPEN
    assert resolver.values("www.google.de", source=KID) == ["forcesafesearch.google.com.", "203.0.113.2"]


def test_the_canary_keeps_firefox_here(resolver, upstream):
    resolver.set_objects([])
    assert rcode(resolver.ask("use-application-dns.net")) == "NXDOMAIN"
    assert upstream.asked("use-application-dns.net") == []


def test_a_missing_upstream_set_and_an_unknown_group_are_reported(resolver):
    resolver.set_objects(
        [group("kids", KID, upstreamSet="family"), rule("r", "block", "a.test", groups=["kidz"])]
    )
    assert rcode(resolver.ask("games.test", source=KID)) == "SERVFAIL"
    assert {problem["key"] for problem in resolver.status()["policy"]["problems"]} == {
        "spec.groups",
        "spec.upstreamSet",
    }


def test_explain_gives_the_line_and_what_it_overruled(resolver):
    resolver.set_objects([ADS, group("kids", KID), rule("ok", "allow", "ads.test", groups=["kids"])])
    blocked = resolver.api("/explain?name=x.ads.test")[1]
    assert [blocked[key] for key in ("outcome", "object", "rule", "line")] == [
        "blocked",
        "BlockList/ads",
        "||ads.test^",
        1,
    ]
    shown = resolver.ctl("explain", "ads.test", "--client", KID).stdout
    assert all(text in shown for text in ("forwarded", "kids", "DomainRule/ok", "would block", "||ads.test^"))


def test_a_group_by_mac_address(start_resolver, make_netns):
    here, laptop = make_netns(), make_netns()
    here.link(laptop, ["10.9.0.1/24", "fd09::1/64"], ["10.9.0.2/24", "fd09::2/64"])
    laptop.ip("link", "set", "eth0", "address", "02:00:00:00:00:2a")
    objects = [
        group("kids", "02:00:00:00:00:2A"),
        group("lan", "10.9.0.0/24"),
        rule("r", "block", "localhost", groups=["kids"]),
    ]
    resolver = start_resolver({"dns": {"udp": [":53"]}}, objects, netns=here)

    def asked_from(side, server):
        family = socket.AF_INET6 if ":" in server else socket.AF_INET
        with side.entered(), socket.socket(family, socket.SOCK_DGRAM) as sock:
            sock.setblocking(False)
            return values(dns.query.udp(dns.message.make_query("localhost", "A"), server, 10, sock=sock))

    assert asked_from(laptop, "10.9.0.1") == BLOCKED
    assert asked_from(laptop, "fd09::1") == BLOCKED
    assert asked_from(here, "10.9.0.1") == ["127.0.0.1"]
    assert resolver.status()["policy"]["problems"] == []
