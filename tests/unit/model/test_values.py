import dns.name
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fancydns.model.config import Listen, Upstream
from fancydns.model.durations import format_duration, parse_duration
from fancydns.model.names import host_name, name_bytes, normalize_name
from fancydns.model.problems import Problem


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("NAS", "nas"),
        (" WwW.Example.COM. ", "www.example.com"),
        (".", ""),
        ("Bücher.example.", "xn--bcher-kva.example"),
        ("Bu\u0308cher\u3002example", "xn--bcher-kva.example"),
        ("faß.example", "xn--fa-hia.example"),
        ("*._tcp.bücher.example", "*._tcp.xn--bcher-kva.example"),
        (r"a\.b.example", r"a\046b.example"),
        (r"My\ Printer.\065", r"my\032printer.a"),
    ],
)
def test_names_have_one_form(text, name):
    assert normalize_name(text) == name
    assert normalize_name(name) == name


@pytest.mark.parametrize(
    "text", ["a..b", ".a", "..", "a b", "a\nb", "x" * 64, "a." * 128, "a\\", r"\999", r"\12"]
)
def test_illegal_names_are_refused(text):
    with pytest.raises(ValueError, match="name"):
        normalize_name(text)


@pytest.mark.parametrize(
    "text", ["https://a.example", "||a.example^", "a.example/x", "a.example,b.example", "", "10.0.1."]
)
def test_a_host_name_is_not_a_url_a_filter_rule_or_an_address(text):
    with pytest.raises(ValueError, match="expected a domain name"):
        host_name(text)


@given(st.lists(st.binary(min_size=1, max_size=20), max_size=6))
def test_any_name_encodes_as_dnspython_encodes_it(labels):
    name = dns.name.Name([*labels, b""])
    assert name_bytes(normalize_name(name.to_text())) == name.canonicalize().to_wire()


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("30s", 30),
        ("2H", 7200),
        ("7d", 604800),
        ("1h 30m", 5400),
        ("250ms", 0.25),
        ("1.5", 1.5),
        (90, 90),
        (0, 0),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["", "-1", "5x", "1h30", "1M", "1 2", "inf", "nan", "1,5s", True, "9" * 400])
def test_bad_durations(text):
    with pytest.raises(ValueError, match="expected a duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (":53", ":53"),
        ("5353", ":5353"),
        ("::1", "[::1]:53"),
        ("[0:0::1]:54", "[::1]:54"),
        ("localhost", "127.0.0.1:53"),
    ],
)
def test_listen_addresses(text, shown):
    assert str(Listen.parse(text, default_port=53)) == shown


@pytest.mark.parametrize("text", ["", ":0", ":65536", "dns.example:53", "127.0.0.1:", "1.2.3:53"])
def test_bad_listen_addresses(text):
    with pytest.raises(ValueError, match="expected an"):
        Listen.parse(text, default_port=53)


@pytest.mark.parametrize(
    ("text", "upstream"),
    [
        ("10.0.0.1", Upstream("udp", "10.0.0.1", 53)),
        ("fd12::1", Upstream("udp", "fd12::1", 53)),
        ("tcp://[fd12::1]:54", Upstream("tcp", "fd12::1", 54)),
        ("TLS://DNS.example", Upstream("tls", "dns.example", 853)),
        ("https://dns.example", Upstream("https", "dns.example", 443, "/dns-query")),
        ("https://dns.example:8443/Q?x=1", Upstream("https", "dns.example", 8443, "/Q?x=1")),
    ],
)
def test_upstreams(text, upstream):
    assert Upstream.parse(text) == upstream


@pytest.mark.parametrize(
    "text", ["", "10.0.1", "quic://a.example", "tls://a/x", "https://u:p@a/", "10.0.0.1,10.0.0.2"]
)
def test_bad_upstreams(text):
    with pytest.raises(ValueError, match="expected"):
        Upstream.parse(text)


def test_a_token_in_an_upstream_path_is_hidden_but_still_told_apart():
    one, two = (Upstream.parse(f"https://dns.example/{token}") for token in ("token-1", "token-2"))
    assert "token" not in f"{one} {one!r}"
    assert str(one) != str(two)


def test_a_problem_is_one_line():
    problem = Problem("bad\n\x1b[2J", "a.yaml", 3, "spec.ttl", "DNSZone/home")
    assert str(problem) == r"a.yaml:3: DNSZone/home: spec.ttl: bad\n\x1b[2J"
