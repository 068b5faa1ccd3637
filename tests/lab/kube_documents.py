"""Small Kubernetes documents for the tests of the cluster source."""

import json

from tests.lab.objects import document


def override(name, address="10.0.0.1"):
    """Answers for `<name>.example`."""
    return document("AddressOverride", name, names=[f"{name}.example"], addresses=[address])


def regex_rule(name, pattern):
    """The CRDs cannot check a regex, so this is how an invalid object gets into the cluster."""
    return document("DomainRule", name, action="block", match="regex", domains=[pattern])


def one_of_each_kind():
    record = {"name": "nas", "type": "A", "values": ["192.168.1.10"]}
    return [
        document("DNSZone", "home", zone="home.arpa", records=[record]),
        document("ClientGroup", "kids", clients=["127.0.0.70"]),
        document("BlockList", "ads", entries=["ads.example"]),
        override("git", "192.168.1.20"),
        document("DomainRule", "games", action="block", domains=["games.example"], groups=["kids"]),
    ]


def records_json(ip4=None, ip6=None):
    return json.dumps({"version": "v1alpha1", "ip4": ip4, "ip6": ip6})


def records_configmap(text):
    metadata = {"name": "dnsrecords"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"records.json": text}}


def ingress(name, *hosts):
    spec = {"rules": [{"host": host} for host in hosts]}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name}, "spec": spec}


def load_balancer(name, annotations):
    spec = {"type": "LoadBalancer", "ports": [{"port": 80}], "allocateLoadBalancerNodePorts": False}
    metadata = {"name": name, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def balancer_status(*targets):
    """What a controller would report; each target is {"ip": ...} or {"hostname": ...}."""
    return {"status": {"loadBalancer": {"ingress": list(targets)}}}
