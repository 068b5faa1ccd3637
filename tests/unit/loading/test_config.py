from ipaddress import ip_network
from pathlib import Path

import pytest

from fancydns.loading.config import data_dir_of, load_config
from fancydns.model.config import Listen, Upstream
from fancydns.model.problems import InvalidError
from fancydns.model.routes import DEFAULT_ROUTE, routes_of, set_route, zone_route
from fancydns.sources.inline import inline_contribution

RESOLVER = """
cache:
  persist:
    enabled: true
    path: /var/lib/fancy-dns/cache.db
api:
  enabled: true
  listen: ["127.0.0.1:8080"]
  ui: false
  auth:
    mode: apikey
    api_keys: ["${FANCYDNS_API_KEY}"]
"""
CONSOLE = """
blocklist: {enabled: false}
api:
  enabled: true
  listen: ["127.0.0.1:8081"]
  base_path: /api
  ui: true
  auth:
    mode: apikey
    api_keys: ["${FANCYDNS_CONSOLE_KEY}"]
    trust_loopback: false
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config.yaml"


@pytest.fixture
def load(path):
    def load(text, **environ):
        path.write_text(text)
        return load_config(path, environ).config

    return load


@pytest.fixture
def refused(load):
    def refused(text, **environ):
        with pytest.raises(InvalidError) as caught:
            load(text, **environ)
        return caught.value.problems

    return refused


def test_the_smallest_real_configs(load):
    config = load(RESOLVER, FANCYDNS_API_KEY="k")
    assert config.data_dir == Path("/var/lib/fancy-dns")
    assert [key.get_secret_value() for key in config.api.auth.api_keys] == ["k"]
    assert load(CONSOLE, FANCYDNS_CONSOLE_KEY="k").api.ui


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n...\n", "dns:\napi:\nupstreams:\n"])
def test_an_empty_file_means_the_defaults(load, text):
    config = load(text)
    assert config.dns.udp == config.dns.tcp == (Listen("127.0.0.1", 1053),)
    assert config.upstreams is None
    assert (config.cache.max_ttl, config.api.enabled) == (86400, False)


@pytest.mark.parametrize(
    ("environ", "directory"),
    [
        ({"STATE_DIRECTORY": "/s/a:/s/b", "XDG_STATE_HOME": "/x"}, "/s/a"),
        ({"XDG_STATE_HOME": "/x", "HOME": "/h"}, "/x/fancy-dns"),
        ({"XDG_STATE_HOME": "relative", "HOME": "/h"}, "/h/.local/state/fancy-dns"),
    ],
)
def test_the_default_data_directory(environ, directory):
    assert load_config(None, environ).config.data_dir == Path(directory)


def test_the_data_directory_is_found_in_a_broken_config(path):
    path.write_text("nonsense: 1\ncache: {max_ttl: x, persist: {path: data/cache.db}}\n")
    assert data_dir_of(path, {}) == path.parent / "data"
    path.write_text("{")
    assert data_dir_of(path, {"STATE_DIRECTORY": "/s"}) == Path("/s")


def test_the_data_directory_is_found_in_a_config_that_is_not_yaml(path):
    path.write_text("dns: [unclosed\ncache:\n  persist:\n    path: /d/cache.db\n\napi:\n\tui: true\n")
    assert data_dir_of(path, {}) == Path("/d")


def test_paths_are_relative_to_the_file(load, path):
    config = load("bundles: {paths: b.d}\nupstreams: {address: 'tls://10.0.0.1', ca_file: ca.pem}")
    assert config.bundles.paths == (path.parent / "b.d",)
    assert config.blocklist.file_dirs == (path.parent / "lists",)
    assert config.upstreams[0].ca_file == path.parent / "ca.pem"


def test_values_as_people_type_them(load):
    config = load(
        "dns:\n  tcp: [127.0.0.1:53, [::1]:53]\n  allow_from: [Private, 10.1.2.3/8, ::1]\n  batching: no\n"
        "upstreams:\n  - [fd12::1]:54\nlog: {level: WARN}\napi: {auth: {api_keys: [007, ${KEY}, 1.10]}}\n",
        KEY="a: [b",
    )
    assert config.dns.udp == config.dns.tcp == (Listen("127.0.0.1", 53), Listen("::1", 53))
    assert config.dns.allow_from == ("private", ip_network("10.0.0.0/8"), ip_network("::1"))
    assert (config.dns.batching, config.log.level) == (False, "warning")
    assert config.upstreams == (Upstream("udp", "fd12::1", 54),)
    assert [key.get_secret_value() for key in config.api.auth.api_keys] == ["007", "a: [b", "1.10"]


def test_an_empty_list_is_not_the_default(load):
    config = load("dns: {udp: ':53', tcp: []}\nupstreams: []")
    assert (config.dns.tcp, config.upstreams) == ((), ())


def test_each_family_may_have_its_own_address_on_one_port(load):
    assert len(load("dns: {udp: [0.0.0.0, '::', '127.0.0.1:54', '127.0.0.2:54']}").dns.udp) == 4


def test_allowed_hosts_are_names_as_browsers_send_them(load):
    config = load("api: {allowed_hosts: ['DNS.example.:8443', bücher.example]}")
    assert config.api.allowed_hosts == ("dns.example", "xn--bcher-kva.example")


def test_the_console_has_its_own_default_address(load):
    assert load("api: {ui: true}").api.console_listen == (Listen("127.0.0.1", 8081),)
    assert load("api: {listen: '127.0.0.1:8080'}").api.console_listen == (Listen("127.0.0.1", 8080),)


def test_routes(load):
    config = load(
        "upstream_sets: {family: 10.0.0.2}\nforward_zones: {zone: Corp.example., upstreams: 10.0.0.3}"
    )
    system, family, corp = ((Upstream("udp", f"10.0.0.{n}", 53),) for n in (1, 2, 3))
    assert routes_of(config, system) == {
        DEFAULT_ROUTE: system,
        set_route("family"): family,
        zone_route(0, "corp.example"): corp,
    }


def test_every_mistake_is_told_at_once_with_its_place(refused, path):
    problems = refused(
        "dns:\n  udp:\n    - ':53'\n    - ':99999'\nupstream: 10.0.0.1\ncache:\n  max_ttl: 1 day\n"
        "api: {auth: {api_keys: '${KEY}'}}\nobjects:\n  - apiVersion: fancydns.io/v1\n    kind: DNSZone\n"
        "    metadata: {name: a}\n    spec: {zone: a, tll: 5}\n"
    )
    assert [(problem.line, problem.key) for problem in problems] == [
        (4, "dns.udp[1]"), (5, "upstream"), (7, "cache.max_ttl"), (8, "api.auth.api_keys"), (13, "spec.tll"),
    ]  # fmt: skip
    assert str(problems[1]) == f'{path}:5: upstream: unknown key; did you mean "upstreams"?'


@pytest.mark.parametrize(
    ("text", "key", "message"),
    [
        ("api: {enabled: true}", "api.auth.api_keys", "at least one key"),
        ("api: {auth: {api_keys: ' '}}", "api.auth.api_keys[0]", "cannot be empty"),
        ("api: {enabled: true, listen: ':80', auth: {mode: none}}", "api.auth.mode", "loopback only"),
        ("api: {listen: 127.0.0.1}", "api.listen[0]", "a port"),
        ("api: {tls: {cert_file: a}}", "api.tls.key_file", "required with cert_file"),
        ("dns: {dot: {listen: 127.0.0.1}}", "dns.dot.listen", "needs cert_file"),
        ("dns: {doh: {listen: ':80'}}", "dns.doh.listen", "trusted_proxies"),
        ("dns: {doh: {listen: '127.0.0.1:1053'}}", "dns.doh.listen[0]", "already used by dns.tcp"),
        ("dns: {udp: [':53', 53]}", "dns.udp[1]", "listed twice"),
        ("dns: {limits: {idle_timeout: 0}}", "dns.limits.idle_timeout", "more than 0"),
        ("dns: {limits: {max_request_bytes: 9}}", "dns.limits.max_request_bytes", "at least 512"),
        ("dns: 53", "dns", "expected a mapping"),
        ("upstreams: [{address: 10.0.0.1, ca_file: a}]", "upstreams[0].ca_file", "only to a tls://"),
        ("upstreams: [{address: 'tls://a', servername: a}]", "upstreams[0].servername", '"server_name"'),
        ("upstream_options: {bootstrap: dns.example}", "upstream_options.bootstrap[0]", "an IP address"),
        ("upstream_sets: {a: []}", "upstream_sets.a", "at least one"),
        ("forward_zones: [{zone: a, upstreams: b, groups: []}]", "forward_zones[0].groups", "match nobody"),
        (
            "forward_zones: [{zone: a, upstreams: b}, {zone: A., upstreams: c}]",
            "forward_zones[1].zone",
            "already",
        ),
        ("cache: {min_ttl: 2d}", "cache.min_ttl", "more than max_ttl"),
        ("cache: {max_memory_mb: true}", "cache.max_memory_mb", "whole number"),
        ("kubernetes: {discovery: {enabled: true, zones: a}}", "kubernetes.discovery.namespaces", "required"),
        (
            "kubernetes: {discovery: {enabled: true, namespaces: '*'}}",
            "kubernetes.discovery.zones",
            "required",
        ),
        ("runtimes: {name: a, url: 'http://a.example', key: k}", "runtimes[0].url", "insecure"),
        ("forward_zones: {zone: 10.0.0.0, upstreams: b}", "forward_zones[0].zone", "not an IP address"),
        ("objects: false", None, "expected an object"),
        ("dns: {allow_from: 0.0.0.0}", "dns.allow_from[0]", "write 0.0.0.0/0"),
        ("dns: {allow_from: []}", "dns.allow_from", "at least one"),
        ("dns: {udp: [':53', 127.0.0.1]}", "dns.udp[1]", "overlaps :53"),
        ("dns: {udp: ['::1', '[::]:53']}", "dns.udp[1]", "overlaps [::1]:53"),
        ("dns: {udp: []}", "dns", "no address"),
        ("dns: {udp: ':8080'}\napi: {enabled: true, auth: {mode: none}}", "api.listen[0]", "used by dns.tcp"),
        ("upstreams: none", "upstreams[0]", "`upstreams: []` forwards nothing"),
        ("upstreams: 'tls://10.0.0.1#dns.example'", "upstreams[0]", "server_name"),
        ("upstreams: 'https://a.example/dns-query{?dns}'", "upstreams[0]", "{?dns}"),
        (
            "upstreams: {address: 'tls://a', server_name: 'a:853'}",
            "upstreams[0].server_name",
            "a host name or",
        ),
        ("upstream_options: {timeout: 2000}", "upstream_options.timeout", "500ms"),
        ("api: {allowed_hosts: 'https://dns.example'}", "api.allowed_hosts[0]", "not a URL"),
        ("api: {allowed_hosts: '*'}", "api.allowed_hosts[0]", "expected a domain name"),
        ("api: {base_path: ../api}", "api.base_path", "a URL path"),
        ("runtimes: {name: a, url: 'https://a.example/?key=k'}", "runtimes[0].url", "or query"),
        ("cache: {valkey: {url: 'valkey://a/dns'}}", "cache.valkey.url", "expected a URL"),
        ("cache: {valkey: {url: '${URL:-}'}}", "cache.valkey.url", "expected a URL"),
        ("cache: {persist: {path: .}}", "cache.persist.path", "is a directory"),
        ("dns: {rate_limit: {per_client_qps: 1.000}}", "dns.rate_limit.per_client_qps", "whole number"),
        ("log: {level: '${A'}", "log.level", "expected ${NAME}"),
        ("log: {}\n---\nlog: {}", None, "expected one document"),
        ("apiVersion: v1\nkind: List", None, "not a config"),
    ],
)
def test_refusals(refused, text, key, message):
    (problem,) = refused(text)
    assert (problem.key, bool(problem.line)) == (key, True)
    assert message in problem.message


def test_plain_doh_is_allowed_on_loopback_and_behind_a_proxy(load):
    assert load("dns: {doh: {listen: '127.0.0.1:80'}}").dns.doh.cert_file is None
    assert load("dns: {doh: {listen: ':80', trusted_proxies: 10.0.0.1}}").dns.doh.cert_file is None


def test_variables(load):
    config = load(
        "api: {auth: {api_keys: ['${A}-${B:-b}', '$${A}', '$A']}}\ncache: {max_memory_mb: '${N}'}",
        A="${B}",
        B="",
        N="8",
    )
    assert [key.get_secret_value() for key in config.api.auth.api_keys] == ["${B}-b", "${A}", "$A"]
    assert config.cache.max_memory_mb == 8


@pytest.mark.parametrize(("environ", "state"), [({}, "is not set"), ({"FANCYDNS_API_KEY": ""}, "is empty")])
def test_a_missing_variable_is_named(refused, environ, state):
    assert [problem.message for problem in refused(RESOLVER, **environ)] == [
        f"the variable FANCYDNS_API_KEY {state}"
    ]


def test_a_check_only_warns_of_missing_variables_and_still_finds_the_rest(path):
    text = "dns: {udp: '${ADDRESS}:53'}\ncache: {valkey: {url: '${URL}'}, persist: {path: /d/c}}\n"
    text += "bundles: {paths: /b}\n"
    path.write_text(text)
    loaded = load_config(path, {}, lenient_variables=True)
    config, warnings = loaded.config, loaded.warnings
    assert [(warning.key, warning.warning) for warning in warnings] == [
        ("dns.udp", True),
        ("cache.valkey.url", True),
    ]
    assert (config.bundles.paths, config.data_dir) == ((Path("/b"),), Path("/d"))

    path.write_text(text + "log: {level: loud}")
    with pytest.raises(InvalidError) as caught:
        load_config(path, {}, lenient_variables=True)
    assert [problem.key for problem in caught.value.problems if not problem.warning] == ["log.level"]


def test_objects_are_not_expanded_and_know_their_lines(load, path):
    config = load(
        "objects:\n- {apiVersion: fancydns.io/v1, kind: ClientGroup, metadata: {name: a}, spec: {comment: '${A}'}}",
        A="x",
    )
    (found,) = inline_contribution(config, path).objects
    assert (found.spec.comment, str(found.origin), found.origin.tier) == ("${A}", f"{path}:2", "inline")


@pytest.mark.parametrize(
    "text",
    [
        "api: {auth: hunter2}",
        "api: {auth: {mode: hunter2}}",
        "api: {auth: {api_keys: [hunter2é]}}",
        "api: {auth: {api_keys: [{hunter2: 1}]}}",
        "api: {auth: {api_keys: ['hunter2}}",
        "api: {auth: {api_keys: *hunter2}}",
        "api: {auth: {api_keys: !hunter2 }}",
        "api: {auth: {api_keys: !hunter2!x }}",
        "cache: {valkey: {url: 'valkey://:x/hunter2@host'}}",
        "cache: {valkey: {url: 'valkey://host:hunter2'}}",
        "upstreams: https://me:hunter2@dns.example",
        "upstreams: dns.example/hunter2",
        "runtimes: {name: a, url: 'https://me:hunter2@a.example'}",
        "log: {level: '${SECRET}'}",
        "dns: {udp: '${SECRET}'}",
    ],
)
def test_no_secret_is_quoted(refused, text):
    assert "hunter2" not in str(refused(text, SECRET="hunter2"))
