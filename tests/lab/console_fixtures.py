"""Fixtures that start consoles and end them afterwards."""

from contextlib import contextmanager

import pytest

from tests.lab.console import Console
from tests.lab.service import ended_afterwards


@contextmanager
def _consoles(tmp_path_factory):
    with ended_afterwards() as started:

        def start(resolvers=(), config=None, args=()):
            started.append(Console(tmp_path_factory.mktemp("console"), resolvers, config, args))
            return started[-1].start()

        yield start


@pytest.fixture
def start_console(tmp_path_factory):
    with _consoles(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def start_module_console(tmp_path_factory):
    with _consoles(tmp_path_factory) as start:
        yield start
