"""Finds the real programs that the tests run, and skips a test whose program is missing."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def find(name):
    """The program's path, or None. KUBEBUILDER_ASSETS comes first, then what `make lab` installed."""
    places = [os.environ.get("KUBEBUILDER_ASSETS"), ROOT / ".lab/bin", os.environ.get("PATH"), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(str(place) for place in places if place))


def require(name):
    path = find(name)
    if path is None:
        pytest.skip(f"{name} is not installed: run `make lab`")
    return path


def require_root():
    if os.geteuid() != 0:
        pytest.skip("needs root, for network namespaces and mounts")
