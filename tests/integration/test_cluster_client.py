"""The Kubernetes client against the real API server: writes, errors, and each kind of credentials."""

import json
import ssl

import pytest

from fancydns.sources.cluster import credentials
from fancydns.sources.cluster.client import Client, ClusterError
from fancydns.sources.cluster.resources import objects_resource
from tests.lab.kube import WRITER
from tests.lab.kube_documents import override
from tests.lab.kube_proxy import FaultyProxy

OVERRIDES = objects_resource("addressoverrides")


def failure(call, *args, **options):
    with pytest.raises(ClusterError) as caught:
        call(*args, **options)
    return caught.value


def client_as(kube, path, user, server=None):
    cluster = {"server": server or kube.cluster.server, "certificate-authority": str(kube.cluster.ca_file)}
    document = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    }
    path.write_text(json.dumps(document))
    return Client(path, kube.name)


def test_writes_and_their_refusals(kube):
    client = Client(kube.kubeconfig(WRITER))
    first = client.create(OVERRIDES, override("a"))
    assert failure(client.create, OVERRIDES, override("a")).status == 409
    client.replace(OVERRIDES, first | {"spec": override("a", "10.0.0.2")["spec"]})
    assert client.get(OVERRIDES, "a")["spec"]["addresses"] == ["10.0.0.2"]
    assert failure(client.replace, OVERRIDES, first).status == 409
    stale = first["metadata"]["resourceVersion"]
    assert failure(client.delete, OVERRIDES, "a", resource_version=stale).status == 409

    misspelt, mistyped = override("b"), override("b")
    misspelt["spec"]["tll"], mistyped["spec"]["ttl"] = 5, -1
    assert 'unknown field "spec.tll"' in failure(client.create, OVERRIDES, misspelt).cause
    assert failure(client.create, OVERRIDES, mistyped).fields[0][0] == "spec.ttl"

    forbidden = failure(Client(kube.kubeconfig()).delete, OVERRIDES, "a")
    assert forbidden.status == 403 and "forbidden" in forbidden.cause
    for name in ("", "..", "a/../../dnszones"):
        assert failure(client.delete, OVERRIDES, name).status >= 400
    client.delete(OVERRIDES, "a")
    assert failure(client.get, OVERRIDES, "a").status == 404


def test_a_pods_service_account_with_its_token_rotated(kube, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", kube.cluster.address)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(kube.cluster.port))
    (tmp_path / "ca.crt").write_bytes(kube.cluster.ca_file.read_bytes())
    (tmp_path / "namespace").write_text(kube.name)
    (tmp_path / "token").write_text("expired")
    client = Client(None)
    assert failure(client.list, OVERRIDES).status == 401
    (tmp_path / "token").write_text(kube.token())
    assert client.list(OVERRIDES).items == []


def test_an_exec_plugin(kube, tmp_path):
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": kube.token()}}
    plugin = {"apiVersion": version, "command": "echo", "args": [json.dumps(answer)]}
    assert client_as(kube, tmp_path / "config", {"exec": plugin}).list(OVERRIDES).items == []
    broken = client_as(kube, tmp_path / "config", {"exec": plugin | {"command": "false"}})
    assert "login plugin" in failure(broken.list, OVERRIDES).cause


def test_a_client_certificate_is_presented(kube, tmp_path, authority):
    certificate, key = authority.issue("node")
    user = {"token": kube.token(), "client-certificate": str(certificate), "client-key": str(key)}
    proxy = FaultyProxy(kube.cluster)
    try:
        proxy.tls.load_verify_locations(authority.ca_file)
        proxy.tls.verify_mode = ssl.CERT_REQUIRED
        assert client_as(kube, tmp_path / "with", user, proxy.server).list(OVERRIDES).items == []
        without = client_as(kube, tmp_path / "without", {"token": kube.token()}, proxy.server)
        assert failure(without.list, OVERRIDES).status == 0
    finally:
        proxy.close()
