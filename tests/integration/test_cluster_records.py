"""Discovery and the records ConfigMap, through the real resolver and the real API server."""

from tests.lab.kube import READER
from tests.lab.kube_documents import (
    balancer_status,
    ingress,
    load_balancer,
    override,
    records_configmap,
    records_json,
)
from tests.lab.waiting import wait_for

GATEWAY_API = "gateway.networking.k8s.io"


def grant(kube, role_kind, role):
    binding = role_kind + "Binding"
    document = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": binding,
        "metadata": {"name": f"{role}-{kube.name}"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role_kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": READER, "namespace": kube.name}],
    }
    kube.cluster.put(document, kube.name if role_kind == "Role" else None)


def set_status(kube, path, status):
    """There is no controller in the lab to do it."""
    code, body = kube.cluster.request("PATCH", f"{path}/status", status, "application/merge-patch+json")
    assert code == 200, body


def gateway_api_crd(kind):
    """The part of the Gateway API that discovery reads needs no schema."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{GATEWAY_API}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": GATEWAY_API,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


def add_route(kube, hostname, address):
    for kind in ("Gateway", "HTTPRoute"):
        kube.cluster.put(gateway_api_crd(kind))
        path = f"/apis/{GATEWAY_API}/v1/{kind.lower()}s"
        wait_for(lambda path=path: kube.cluster.request("GET", path)[0] == 200)
    common = {"apiVersion": f"{GATEWAY_API}/v1", "metadata": {"name": "web"}}
    kube.apply(
        common
        | {
            "kind": "Gateway",
            "spec": {"listeners": [{"name": "http"}]},
            "status": {"addresses": [{"value": address}]},
        },
        common | {"kind": "HTTPRoute", "spec": {"hostnames": [hostname], "parentRefs": [{"name": "web"}]}},
    )


def test_each_part_degrades_alone_and_all_of_them_outlive_the_api_server(kube, start_resolver):
    def degraded():
        return dict(reason.split(": ", 1) for reason in resolver.degraded())

    def answers():
        return {name: resolver.values(name) for name in expected}

    kube.apply(
        override("a"),
        ingress("shop", "shop.lab.example", "bank.example"),
        load_balancer("db", {"fancydns.io/hostname": "db.lab.example"}),
        records_configmap(records_json({"web.tail1.ts.net": ["10.20.0.7"]})),
    )
    shop = f"/apis/networking.k8s.io/v1/namespaces/{kube.name}/ingresses/shop"
    set_status(kube, shop, balancer_status({"ip": "10.1.0.1"}))
    set_status(kube, f"/api/v1/namespaces/{kube.name}/services/db", balancer_status({"ip": "10.1.0.2"}))
    discovery = {"enabled": True, "zones": ["lab.example"], "namespaces": [kube.name]}
    settings = {
        "kubeconfig": kube.kubeconfig(),
        "discovery": discovery,
        "records_configmap": f"{kube.name}/dnsrecords",
    }
    resolver = start_resolver({"kubernetes": settings})
    assert resolver.values("a.example") == ["10.0.0.1"]
    assert list(degraded()) == ["records_configmap", "discovery"]
    assert all("forbidden" in cause for cause in degraded().values())

    grant(kube, "Role", "fancy-dns-records")
    grant(kube, "ClusterRole", "fancy-dns-discovery")
    expected = {
        "web.tail1.ts.net": ["10.20.0.7"],
        "shop.lab.example": ["10.1.0.1"],
        "db.lab.example": ["10.1.0.2"],
        "bank.example": [],
    }
    wait_for(lambda: answers() == expected)
    wait_for(lambda: list(degraded()) == ["discovery"] and "no Gateway API" in degraded()["discovery"])
    assert resolver.api("/explain?name=shop.lab.example")[1]["object"] == f"Ingress/{kube.name}/shop"

    add_route(kube, "app.lab.example", "10.1.0.3")
    set_status(kube, shop, balancer_status({"ip": "10.1.0.4"}))
    kube.apply(records_configmap(records_json({"web.tail1.ts.net": ["10.20.0.8"]})))
    expected |= {
        "app.lab.example": ["10.1.0.3"],
        "shop.lab.example": ["10.1.0.4"],
        "web.tail1.ts.net": ["10.20.0.8"],
    }
    wait_for(lambda: answers() == expected and not degraded())

    kube.apply(records_configmap('{"version": "v9"}'))
    assert "unknown version" in wait_for(degraded)["records_configmap"]
    assert answers() == expected

    kube.cluster.stop_api_server()
    resolver.configure({"kubernetes": {"startup": "snapshot_first"}})
    resolver.restart()
    assert answers() == expected
    assert list(degraded()) == ["kubernetes"]

    kube.cluster.start_api_server()
    kube.kubectl("delete", "ingress/shop", "configmap/dnsrecords")
    expected |= {"shop.lab.example": [], "web.tail1.ts.net": []}
    wait_for(lambda: answers() == expected and not degraded())
