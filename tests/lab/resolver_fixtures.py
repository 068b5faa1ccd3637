"""Fixtures that start resolvers, scripted upstreams and namespaces, and end them afterwards."""

from contextlib import ExitStack, contextmanager

import pytest

from tests.lab.certs import Authority
from tests.lab.netns import Netns
from tests.lab.resolver import Resolver
from tests.lab.service import ended_afterwards
from tests.lab.upstream import ScriptedUpstream


@contextmanager
def _resolvers(tmp_path_factory):
    with ended_afterwards() as started:

        def start(config=None, objects=(), *, wait=True, **options):
            started.append(Resolver(tmp_path_factory.mktemp("resolver"), config, objects, **options))
            return started[-1].start(wait)

        yield start


@contextmanager
def _upstreams():
    with ExitStack() as stack:

        def start(*lines, **options):
            upstream = ScriptedUpstream(*lines, **options)
            stack.callback(upstream.close)
            return upstream

        yield start


@pytest.fixture
def start_resolver(tmp_path_factory):
    with _resolvers(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def start_module_resolver(tmp_path_factory):
    with _resolvers(tmp_path_factory) as start:
        yield start


@pytest.fixture
def start_upstream():
    with _upstreams() as start:
        yield start


@pytest.fixture(scope="module")
def start_module_upstream():
    with _upstreams() as start:
        yield start


@pytest.fixture
def make_netns():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(Netns())


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))
