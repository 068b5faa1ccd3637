"""Fixtures that start consoles and end them afterwards."""

from contextlib import contextmanager

import pytest

from tests.lab.console import Console


@contextmanager
def _consoles(tmp_path_factory):
    started = []

    def start(resolvers=(), config=None, args=()):
        started.append(Console(tmp_path_factory.mktemp("console"), resolvers, config, args))
        return started[-1].start()

    yield start
    for console in started:
        console.kill()
    for console in started:
        print(console.log)
        assert "Traceback" not in console.log, console.log


@pytest.fixture
def start_console(tmp_path_factory):
    with _consoles(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def start_module_console(tmp_path_factory):
    with _consoles(tmp_path_factory) as start:
        yield start
