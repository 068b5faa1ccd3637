"""What clients get, on each listener."""

import pytest
from installed import variable_in

LOCALHOST = ("localhost", "A")


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_plain_dns_is_on_port_53(resolver, transport):
    assert 53 in [port for _, port in resolver.listeners(transport)]


@pytest.mark.parametrize("transport", ["udp", "tcp", "dot", "doh"])
def test_every_listener_answers(resolver, transport):
    servers = resolver.listeners(transport)
    if not servers:
        pytest.skip(f"{transport} is off")
    for server in servers:
        assert resolver.ask([LOCALHOST], transport, server) == {LOCALHOST: ("NOERROR", ["127.0.0.1"])}


def test_the_names_given_have_addresses(resolver, pytestconfig):
    if not pytestconfig.option.ask:
        pytest.skip("no name was given with --ask")
    for name in pytestconfig.option.ask:
        answers = resolver.ask([(name, "A"), (name, "AAAA")])
        assert any(values for _, values in answers.values()), answers


def test_the_api_needs_its_key(resolver):
    if not resolver.setting("api.enabled"):
        pytest.skip("the API is off")
    keys = resolver.setting("api.auth.api_keys", [])
    variables = [variable_in(key) for key in ([keys] if isinstance(keys, str) else keys)]
    assert variables, "the API has no key"
    assert all(variables), "a key is written in config.yaml, which everybody can read"
    server, tls = resolver.listeners("api")[0], bool(resolver.setting("api.tls.cert_file"))
    base = resolver.setting("api.base_path", "/api")
    key = ("/etc/fancy-dns/fancy-dns.env", variables[0])
    assert resolver.http_status(server, f"{base}/readyz", tls) == 200
    assert resolver.http_status(server, f"{base}/status", tls) == 401
    assert resolver.http_status(server, f"{base}/status", tls, key) == 200
