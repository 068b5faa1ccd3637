"""Rebinding protection, where an upstream's answer and local data meet."""

import pytest

from tests.lab.objects import document

ALIASES = {"loop": "localhost", "local": "git.test", "zone": "db.corp"}


@pytest.fixture(scope="module")
def resolver(start_module_resolver, start_module_upstream):
    public = start_module_upstream(
        *(f"{name}.{zone} CNAME {target}" for name, target in ALIASES.items() for zone in ("evil", "ours"))
    )
    config = {
        "upstreams": [public.address],
        "forward_zones": [
            {"zone": "corp", "upstreams": [start_module_upstream("db.corp A 10.0.0.2").address]}
        ],
        "rebinding": {"enabled": True, "except_zones": ["ours"]},
    }
    return start_module_resolver(
        config, [document("AddressOverride", "git", names=["git.test"], addresses=["10.0.0.1"])]
    )


@pytest.mark.parametrize(
    ("name", "address"), [("loop", "127.0.0.1"), ("local", "10.0.0.1"), ("zone", "10.0.0.2")]
)
def test_a_public_cname_leads_to_a_private_address_only_from_an_excepted_zone(resolver, name, address):
    target = ALIASES[name]
    assert resolver.values(f"{name}.evil") == [f"{target}."]
    assert resolver.values(f"{name}.ours") == [f"{target}.", address]
    assert resolver.values(target) == [address]
