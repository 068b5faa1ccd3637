"""Pi-hole's own settings: two files of KEY=value in version 5, and pihole.toml in version 6."""

from __future__ import annotations

import tomllib

from fancydns.importers.migration import Migration, refusal
from fancydns.importers.pihole.dnsmasq import Dnsmasq, server_address
from fancydns.importers.settings import Settings

_MODES = {"NULL": "null_ip", "NXDOMAIN": "nxdomain", "NX": "nxdomain"}


def carry_version_5(text: str, file: str, dnsmasq: Dnsmasq) -> None:
    """`text` is setupVars.conf and pihole-FTL.conf together."""
    pairs = (line.partition("=") for line in text.split("\n") if not line.lstrip().startswith(("#", ";")))
    settings = Settings(
        {key.strip(): value.strip().strip("\"'") for key, _, value in pairs}, file, "setupVars"
    )
    servers = [settings.text(key) for key in settings if key.startswith("PIHOLE_DNS_")]
    dnsmasq.upstreams += map(server_address, filter(None, servers))
    reverse = [settings.text(f"REV_SERVER_{part}") for part in ("CIDR", "TARGET", "DOMAIN")]
    if settings.flag("REV_SERVER"):
        _conditional_forwarding(dnsmasq, *reverse)
    _blocking(
        settings.flag("BLOCKING_ENABLED", True), settings.text("BLOCKINGMODE", "NULL"), dnsmasq.migration
    )
    settings.report_the_rest(dnsmasq.migration)


def carry_version_6(text: str, file: str, dnsmasq: Dnsmasq) -> bool:
    """Returns whether Pi-hole read the files in /etc/dnsmasq.d."""
    migration = dnsmasq.migration
    try:
        settings = Settings(tomllib.loads(text), "pihole.toml")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise refusal(file, f"pihole.toml in the archive is damaged ({error})") from None
    dns = settings.section("dns")
    dnsmasq.upstreams += map(server_address, dns.texts("upstreams"))
    for entry in dns.texts("revServers"):
        enabled, cidr, server, domain, *_ = (field.strip() for field in f"{entry},,,".split(","))
        if enabled == "true":
            _conditional_forwarding(dnsmasq, cidr, server, domain)
        else:
            migration.drop(f"conditional forwarding for {cidr}", "it is disabled")
    domain = _local_domain(dns, dnsmasq)
    hosts = dns.texts("hosts")
    if dns.flag("expandHosts"):
        hosts = [
            " ".join([line, *(f"{name}.{domain}" for name in line.split()[1:] if "." not in name)])
            for line in hosts
        ]
    dnsmasq.names.read_hosts(hosts, "dns.hosts")
    dnsmasq.read([f"cname={entry}" for entry in dns.texts("cnameRecords")], "dns.cnameRecords")
    dnsmasq.read([f"host-record={entry}" for entry in dns.texts("hostRecord")], "dns.hostRecord")
    blocking = dns.section("blocking")
    _blocking(blocking.flag("active", True), blocking.text("mode", "NULL"), migration)
    if ttl := dns.text("blockTTL"):
        migration.configure("blocklist.ttl", int(ttl) if ttl.isdecimal() else ttl)
    misc = settings.section("misc")
    dnsmasq.read(misc.texts("dnsmasq_lines"), "misc.dnsmasq_lines")
    reads_directory = misc.flag("etc_dnsmasq_d")
    settings.report_the_rest(migration)
    return reads_directory


def _local_domain(dns: Settings, dnsmasq: Dnsmasq) -> str:
    if not dns.holds("domain", dict):  # a plain name in the first releases of version 6
        return dns.text("domain", "lan")
    domain = dns.section("domain")
    name = domain.text("name", "lan")
    if domain.flag("local") and name:
        dnsmasq.keep_local(name)
    return name


def _conditional_forwarding(dnsmasq: Dnsmasq, cidr: str, server: str, domain: str) -> None:
    dnsmasq.zones.add_reverse(cidr, [server_address(server)])
    if domain:
        dnsmasq.zones.add(domain, [server_address(server)])


def _blocking(active: bool, mode: str, migration: Migration) -> None:
    if not active:
        migration.configure("blocklist.enabled", False)
    if mode.upper() in _MODES:
        migration.configure("blocklist.mode", _MODES[mode.upper()])
    else:
        migration.drop(f"blocking mode {mode}", "the modes are null_ip, nxdomain and refused")
