import os

import pytest

from fancydns.storage.atomic import atomic_write, set_aside
from fancydns.storage.datadir import DataDir
from fancydns.storage.versioned import DamagedError, NewerFormatError, read_json, write_json


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.json"


@pytest.mark.parametrize("umask", [0, 0o777])
def test_the_mode_holds_whatever_the_umask(path, umask):
    before = os.umask(umask)
    try:
        write_json(path, "state", 1, {})
    finally:
        os.umask(before)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    path.write_bytes(b"old")
    with pytest.raises(OSError, match="full"), atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
        raise OSError("full")
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"old"]


def test_an_older_version_is_read(path):
    write_json(path, "state", 1, {"a": [1]})
    assert read_json(path, "state", 2) == {"a": [1]}


def test_a_newer_version_is_neither_read_nor_overwritten(path):
    write_json(path, "state", 2, {"a": 1})
    with pytest.raises(NewerFormatError, match="newer fancy-dns"):
        read_json(path, "state", 1)
    with pytest.raises(NewerFormatError):
        write_json(path, "state", 1, {})
    assert read_json(path, "state", 2) == {"a": 1}


@pytest.mark.parametrize(
    "data",
    [b"", b'{"format":"state","ver', b"\xff\0", b"[]", b'{"format":"x","version":1}', b'{"format":"state"}'],
)
def test_damage_is_recognised_and_can_be_set_aside(path, data):
    path.write_bytes(data)
    with pytest.raises(DamagedError):
        read_json(path, "state", 1)
    assert set_aside(path).read_bytes() == data
    assert not path.exists()


def test_the_data_directory_is_made_and_swept(tmp_path):
    directory = DataDir(tmp_path / "a/b")
    assert directory.ensure()
    old, fresh = directory.path / ".x.1.writing", directory.path / ".x.2.writing"
    old.touch()
    fresh.touch()
    os.utime(old, (0, 0))
    directory.ensure()
    assert list(directory.path.iterdir()) == [fresh]
    assert directory.health().degraded == ()


def test_an_unusable_data_directory_is_degraded_until_it_is_mended(path):
    path.touch()
    directory = DataDir(path)
    assert not directory.ensure()
    assert f"cannot write {path}" in directory.health().degraded[0]
    path.unlink()
    path.mkdir()
    assert directory.health().degraded == ()
