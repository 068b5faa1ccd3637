"""Short ways to write objects in tests."""


def document(kind, name, **spec):
    return {"apiVersion": "fancydns.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def zone(name, apex, *records, **spec):
    """Each record is "NAME TYPE VALUE"."""
    fields = (record.split(maxsplit=2) for record in records)
    sets = [{"name": owner, "type": rtype, "values": [value]} for owner, rtype, value in fields]
    return document("DNSZone", name, zone=apex, records=sets, **spec)


def group(name, *clients, **spec):
    return document("ClientGroup", name, clients=list(clients), **spec)


def rule(name, action, *domains, **spec):
    return document("DomainRule", name, action=action, domains=list(domains), **spec)


def override(name, host, *addresses, **spec):
    given = {"addresses": list(addresses)} if addresses else {}
    return document("AddressOverride", name, names=[host], **given, **spec)


def block_list(name, *entries, **spec):
    return document("BlockList", name, entries=list(entries), **spec)


def schedule(start, end, days=None, timezone="Europe/Berlin"):
    window = {"from": start, "to": end} | ({"days": days.split()} if days else {})
    return {"timezone": timezone, "windows": [window]}
