"""Fixtures for tests against a real Kubernetes API server."""

import pytest

from tests.lab.kube import Cluster


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.install_crds()
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """The cluster that all tests share, with the CRDs. A test may stop its API server and leave it so."""
    shared_cluster.start_api_server()
    return shared_cluster


@pytest.fixture
def kube(cluster):
    """A fresh namespace in the shared cluster, with the product's accounts and roles."""
    return cluster.namespace()
