"""`fancy-dns -records FILE`, which binds port 1053 on every address and so runs in a network namespace."""

import itertools
import subprocess
from contextlib import contextmanager

import dns.flags
import dns.message
import dns.query
import dns.rdatatype
import pytest

from tests.lab.kube_documents import records_json
from tests.lab.netns import Netns
from tests.lab.programs import require
from tests.lab.resolver import BIN, rcode, values
from tests.lab.waiting import wait_for

RECORDS = records_json(
    {"web.tail1.ts.net": ["10.20.0.7", "10.20.0.8"], "old.tail1.ts.net.": ["10.20.0.9", "nonsense"]},
    {"web.tail1.ts.net": ["fd7a::7"]},
)
OUTSIDER = "203.0.113.9"


@contextmanager
def running(command, log, **options):
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Nameserver:
    """Its file lies in a directory that is laid out and updated as the kubelet does it."""

    def __init__(self, directory, netns):
        self.directory, self.netns = directory, netns
        self.path, self.log, self.home = directory / "records.json", directory / "log", directory / "home"
        self.command = [*netns.prefix, BIN / "fancy-dns", "-records", self.path]
        self._serial = itertools.count()
        self.home.mkdir()
        self.swap(RECORDS)
        self.path.symlink_to("..data/records.json")

    def swap(self, text):
        version = self.directory / f"..2027_01_01.{next(self._serial)}"
        version.mkdir()
        (version / "records.json").write_text(text)
        (self.directory / "..data_tmp").symlink_to(version.name)
        (self.directory / "..data_tmp").replace(self.directory / "..data")

    def ask(self, name, qtype="A", where="127.0.0.1", port=1053, send=dns.query.udp, timeout=5, **options):
        query = dns.message.make_query(name, qtype) if name else dns.message.Message()
        with self.netns.entered():
            return send(query, where, timeout, port, **options)

    def wait_for(self, name, expected):
        wait_for(lambda: sorted(values(self.ask(name))) == expected, f"{name} to be {expected}")


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with Netns() as netns:
        netns.add_address(f"{OUTSIDER}/32")
        server = Nameserver(tmp_path_factory.mktemp("config"), netns)
        with running(server.command, server.log, env={"HOME": str(server.home)}):
            wait_for(lambda: "answering queries" in server.log.read_text(), "the start", 60)
            yield server


@pytest.fixture
def server(started):
    started.swap(RECORDS)
    started.wait_for("web.tail1.ts.net", ["10.20.0.7", "10.20.0.8"])
    return started


@pytest.mark.parametrize("send", [dns.query.udp, dns.query.tcp])
@pytest.mark.parametrize("where", ["127.0.0.1", "::1", OUTSIDER])
def test_a_listed_name_in_any_case_on_every_address_for_any_client(server, where, send):
    for qtype, expected in (("A", ["10.20.0.7", "10.20.0.8"]), ("AAAA", ["fd7a::7"])):
        response = server.ask("WeB.Tail1.TS.net", qtype, where, send=send, source=where)
        assert (sorted(values(response)), response.answer[0].ttl) == (expected, 0)
        assert response.flags & (dns.flags.AA | dns.flags.RA) == dns.flags.AA


@pytest.mark.parametrize(
    ("name", "qtype", "expected"),
    [
        ("old.tail1.ts.net", "AAAA", "NOERROR"),
        ("absent.tail1.ts.net", "A", "NXDOMAIN"),
        ("absent.tail1.ts.net", "AAAA", "NXDOMAIN"),
        ("web.tail1.ts.net", "TXT", "NOTIMP"),
        ("web.tail1.ts.net", "ANY", "NOTIMP"),
        ("absent.tail1.ts.net", "MX", "NOTIMP"),
        ("example.org", "A", "REFUSED"),
        ("localhost", "A", "REFUSED"),
        ("notts.net", "TXT", "REFUSED"),
        (None, None, "FORMERR"),
    ],
)
def test_all_else_is_empty(server, name, qtype, expected):
    response = server.ask(name, qtype)
    assert (rcode(response), response.answer) == (expected, [])
    assert not response.flags & dns.flags.RA


def test_nxdomain_is_not_to_be_cached(server):
    (soa,) = server.ask("absent.tail1.ts.net").authority
    assert (str(soa.name), soa.rdtype, soa.ttl, soa[0].minimum) == ("ts.net.", dns.rdatatype.SOA, 0, 0)


def test_a_final_dot_is_ignored_and_a_bad_address_is_skipped_and_logged(server):
    assert values(server.ask("old.tail1.ts.net")) == ["10.20.0.9"]
    assert '"nonsense" is not an IPv4 address' in server.log.read_text()


def test_it_has_no_api_and_no_data_directory(server):
    listening = server.netns.run(require("ss"), "-Hltn").stdout.splitlines()
    assert {line.split()[3].rpartition(":")[2] for line in listening} == {"1053"}
    assert not list(server.home.iterdir())


def test_swaps_and_plain_writes_are_followed_and_a_broken_file_changes_nothing(server):
    server.swap(records_json({"new.tail1.ts.net": ["10.20.1.1"]}))
    server.wait_for("new.tail1.ts.net", ["10.20.1.1"])
    assert rcode(server.ask("web.tail1.ts.net")) == "NXDOMAIN"
    server.path.write_text(records_json({"new.tail1.ts.net": ["10.20.1.2"]}))
    server.wait_for("new.tail1.ts.net", ["10.20.1.2"])

    for text, cause in (("{", "not valid JSON"), ('{"version": "v2"}', "unknown version")):
        server.swap(text)
        wait_for(lambda cause=cause: cause in server.log.read_text())
        assert values(server.ask("new.tail1.ts.net")) == ["10.20.1.2"]
    refused = subprocess.run(server.command, capture_output=True, text=True, timeout=60)
    assert refused.returncode == 78 and "unknown version" in refused.stderr

    server.swap("")
    server.wait_for("new.tail1.ts.net", [])


def test_coredns_forwards_ts_net_to_it(server, tmp_path):
    corefile = tmp_path / "Corefile"
    corefile.write_text("ts.net:5300 {\n  errors\n  forward . 127.0.0.1:1053\n}\n")
    with running([*server.netns.prefix, require("coredns"), "-conf", corefile], tmp_path / "log"):
        response = wait_for(
            lambda: server.ask("web.tail1.ts.net", port=5300, send=dns.query.tcp), ignore=OSError
        )
        assert sorted(values(response)) == ["10.20.0.7", "10.20.0.8"]
        assert values(server.ask("web.tail1.ts.net", "AAAA", port=5300)) == ["fd7a::7"]
        assert rcode(server.ask("absent.tail1.ts.net", port=5300)) == "NXDOMAIN"


def test_in_a_full_resolver_it_answers_only_for_the_names_that_it_holds(
    start_resolver, start_upstream, tmp_path
):
    (tmp_path / "records.json").write_text(RECORDS)
    upstream = start_upstream()
    resolver = start_resolver(
        {"records_file": {"path": tmp_path / "records.json"}, "upstreams": [upstream.address]}
    )
    assert resolver.values("web.tail1.ts.net", "AAAA") == ["fd7a::7"]
    other_type = resolver.ask("web.tail1.ts.net", "TXT")
    assert (rcode(other_type), other_type.answer) == ("NOERROR", [])
    assert resolver.api("/explain?name=absent.tail1.ts.net")[1]["outcome"] == "forwarded"
    assert resolver.degraded() == []
