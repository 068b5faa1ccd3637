"""DoT and DoH, with real clients."""

import base64
import http.client
import socket
import ssl
import subprocess
from types import SimpleNamespace

import dns.message
import dns.query
import pytest

from tests.lab.objects import document
from tests.lab.ports import free_port
from tests.lab.programs import require
from tests.lab.resolver import rcode, values
from tests.lab.waiting import wait_for

DNS_MESSAGE = {"Content-Type": "application/dns-message"}
OBJECTS = [
    document("AddressOverride", "git", names=["git.test"], addresses=["10.0.0.1"]),
    document("ClientGroup", "kids", clients=["id:tablet", "10.5.5.5"]),
    document("AddressOverride", "kids", names=["git.test"], addresses=["10.0.0.2"], groups=["kids"]),
]
QUERY = dns.message.make_query("git.test", "A").to_wire()
ENCODED = base64.urlsafe_b64encode(QUERY).decode().rstrip("=")


def listening(start, cert_file, key_file, **config):
    dot, doh = free_port(), free_port()
    files = {"cert_file": cert_file, "key_file": key_file}
    sections = {
        "dot": {"listen": [f"127.0.0.1:{dot}"], **files},
        "doh": {"listen": [f"127.0.0.1:{doh}"], "trusted_proxies": ["127.0.0.9"], **files},
    }
    return SimpleNamespace(resolver=start({"dns": sections, **config}, OBJECTS), dot=dot, doh=doh)


@pytest.fixture(scope="module")
def server(start_module_resolver, start_module_upstream, authority):
    upstream = start_module_upstream("up.test A 10.2.0.1", *(f'big.test TXT "{n:0250}"' for n in range(200)))
    return listening(start_module_resolver, *authority.issue(), upstreams=[upstream.address])


def run(program, *args, **options):
    return subprocess.run(
        [require(program), *map(str, args)], capture_output=True, timeout=30, **options
    ).stdout


def https(server, authority, source="127.0.0.1"):
    context = authority.client_context()
    return http.client.HTTPSConnection(
        "127.0.0.1", server.doh, timeout=10, source_address=(source, 0), context=context
    )


def fetch(connection, method, path, body=None, headers=DNS_MESSAGE):
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    return response, response.read()


@pytest.mark.parametrize("program", ["dig", "kdig"])
@pytest.mark.parametrize("how", ["+tls", "+https", "+https-get"])
@pytest.mark.parametrize(("name", "address"), [("git.test", b"10.0.0.1"), ("up.test", b"10.2.0.1")])
def test_dig_and_kdig(server, authority, program, how, name, address):
    port = server.dot if how == "+tls" else server.doh
    trust = [f"+tls-ca={authority.ca_file}", "+tls-hostname=dns.test"]
    assert run(program, "@127.0.0.1", "-p", port, how, *trust, "+short", name).strip() == address


@pytest.mark.parametrize("version", ["--http2", "--http1.1"])
def test_curl(server, authority, version):
    url = f"https://127.0.0.1:{server.doh}/dns-query"
    curl = ["-sS", "--cacert", authority.ca_file, version, "--write-out", "\n%{http_version}"]
    post = ["-H", "Content-Type: application/dns-message", "--data-binary", "@-"]
    big = dns.message.make_query("big.test", "TXT").to_wire()
    for args, query, count in (
        ([f"{url}?dns={ENCODED}"], b"", 1),
        ([*post, url], QUERY, 1),
        ([*post, url], big, 200),
    ):
        wire, _, used = run("curl", *curl, *args, input=query).rpartition(b"\n")
        assert (len(values(dns.message.from_wire(wire))), used.decode()) == (
            count,
            version.removeprefix("--http"),
        )
    assert run("curl", *curl, *post, "--include", url, input=bytes(5000)).split()[1] == b"413"


def test_the_server_name_gives_the_client_its_id(server, authority):
    def ask(name):
        query, context = dns.message.make_query("git.test", "A"), authority.client_context()
        return values(
            dns.query.tls(query, "127.0.0.1", 10, server.dot, ssl_context=context, server_hostname=name)
        )

    assert [ask(name) for name in ("Tablet.dns.test", "phone.dns.test", "dns.test")] == [
        ["10.0.0.2"],
        *[["10.0.0.1"]] * 2,
    ]


@pytest.mark.parametrize(
    ("path", "source", "forwarded", "expected"),
    [
        ("/dns-query/tablet", "127.0.0.1", "", ["10.0.0.2"]),
        ("/dns-query/phone", "127.0.0.1", "", ["10.0.0.1"]),
        ("/dns-query", "127.0.0.9", "10.5.5.5", ["10.0.0.2"]),
        ("/dns-query", "127.0.0.1", "10.5.5.5", ["10.0.0.1"]),
        ("/dns-query/tablet", "127.0.0.9", "203.0.113.9", "REFUSED"),
    ],
)
def test_the_path_and_a_trusted_proxy_say_who_the_client_is(
    server, authority, path, source, forwarded, expected
):
    headers = DNS_MESSAGE | {"X-Forwarded-For": forwarded}
    response = dns.message.from_wire(fetch(https(server, authority, source), "POST", path, QUERY, headers)[1])
    assert (values(response) or rcode(response)) == expected


def test_bad_requests_get_their_status_and_the_connection_goes_on(server, authority):
    connection = https(server, authority)
    for request, status in [
        (("GET", "/"), 404),
        (("GET", "/dns-query/a/b"), 404),
        (("GET", "/dns-query"), 400),
        (("GET", "/dns-query?dns=%%%"), 400),
        (("PUT", "/dns-query", QUERY), 405),
        (("HEAD", "/dns-query"), 405),
        (("POST", "/dns-query", QUERY, {"Content-Type": "text/plain"}), 415),
        (("POST", "/dns-query", b"short"), 400),
    ]:
        assert fetch(connection, *request)[0].status == status
    response, _ = fetch(connection, "GET", f"/dns-query?dns={ENCODED}")
    assert (response.status, response.getheader("Cache-Control")) == (200, "private, max-age=60")


def test_many_queries_at_once_on_one_dot_connection(server, tmp_path):
    (path := tmp_path / "questions").write_text("".join(f"n{n}.up.test A\ngit.test A\n" for n in range(100)))
    output = run("dnsperf", "-s", "127.0.0.1", "-p", server.dot, "-m", "dot", "-d", path, "-n", 1, "-q", 50)
    assert b"200 (100.00%)" in output


def test_many_queries_at_once_on_one_doh_connection(server, authority, tmp_path):
    queries = [dns.message.make_query(f"m{n}.up.test" if n % 2 else "git.test", "A") for n in range(100)]
    args = ["-sS", "--cacert", authority.ca_file, "--parallel", "--write-out", "%{num_connects}"]
    for n, query in enumerate(queries):
        encoded = base64.urlsafe_b64encode(query.to_wire()).decode()
        args += ["-o", tmp_path / str(n), f"https://127.0.0.1:{server.doh}/dns-query?dns={encoded}"]
    assert run("curl", *args).count(b"1") == 1
    for n, query in enumerate(queries):
        assert query.is_response(dns.message.from_wire((tmp_path / str(n)).read_bytes()))


def test_plain_text_on_a_tls_port_only_ends_that_connection(server):
    with socket.create_connection(("127.0.0.1", server.dot), timeout=10) as sock:
        sock.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert b"HTTP" not in sock.makefile("rb").read()
    assert server.resolver.values("git.test") == ["10.0.0.1"]


def test_behind_a_proxy_doh_needs_no_certificate(start_resolver):
    start_resolver(
        {"dns": {"doh": {"listen": [f"127.0.0.1:{(port := free_port())}"], "path": "/q"}}}, OBJECTS
    )
    for version in ("--http1.1", "--http2-prior-knowledge"):
        wire = run("curl", "-sS", version, f"http://127.0.0.1:{port}/q/tablet?dns={ENCODED}")
        assert values(dns.message.from_wire(wire)) == ["10.0.0.2"]


def test_a_renewed_certificate_is_picked_up_and_a_bad_one_is_not(start_resolver, authority):
    cert_file, key_file = authority.issue(stem="renewed", from_day=-85, to_day=5)
    server = listening(start_resolver, cert_file, key_file)

    def served():
        return {ssl.get_server_certificate(("127.0.0.1", port)) for port in (server.dot, server.doh)}

    assert [reason.split(" on ")[0] for reason in server.resolver.degraded()] == [
        f"{transport}: the certificate {cert_file} expires" for transport in ("dot", "doh")
    ]
    authority.issue(stem="renewed")
    wait_for(
        lambda: served() == {cert_file.read_text()} and not server.resolver.degraded(), "the new certificate"
    )
    key_file.write_text("half a key")
    wait_for(
        lambda: "the previous certificate stays in use" in "".join(server.resolver.degraded()), "the report"
    )
    assert served() == {cert_file.read_text()}


def test_a_server_name_that_is_not_ascii_is_refused_with_nothing_in_the_log(server, authority):
    outgoing = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        authority.client_context().wrap_bio(ssl.MemoryBIO(), outgoing, False, "dns.test").do_handshake()
    with socket.create_connection(("127.0.0.1", server.dot), timeout=10) as sock:
        sock.sendall(outgoing.read().replace(b"dns.test", b"dn\xff.test"))
        assert sock.recv(1) == b"\x15"  # an alert
    assert "UnicodeDecodeError" not in server.resolver.log
