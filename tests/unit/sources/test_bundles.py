import os

import pytest

from fancydns.model.config import BundlesConfig
from fancydns.sources.bundles import BundleSource
from fancydns.sources.lastgood import DIRECTORY_NAME, LastGood
from tests.lab.waiting import wait_for


def bundle(**ttls):
    return "---\n".join(
        f"apiVersion: fancydns.io/v1\nkind: DNSZone\nmetadata:\n  name: {name}\nspec:\n  zone: {name}\n  ttl: {ttl}\n"
        for name, ttl in ttls.items()
    )


def in_force(source):
    return [(found.name, found.spec.ttl) for found in source.current().objects]


def source_of(*paths, write_dir=None, previous=None, on_change=lambda: None):
    return BundleSource(BundlesConfig(paths=paths, write_dir=write_dir), on_change, previous)


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "zones.yaml").write_text(bundle(a=1, b=1, c=1))
    return path


def test_changes_are_noticed_also_in_a_directory_that_appears_later(tmp_path):
    directory, announced = tmp_path / "later", []
    source = source_of(directory, on_change=lambda: announced.append(in_force(source)))
    assert [problem.warning for problem in source.current().problems] == [True]
    source.start()
    try:
        directory.mkdir()
        for ttl in (1, 2):
            (directory / "a.yml").write_text(bundle(a=ttl))
            wait_for(lambda ttl=ttl: announced[-1:] == [[("a", ttl)]], "the edit")
        (directory / "a.yml").unlink()
        wait_for(lambda: announced[-1] == [], "the deletion")
    finally:
        source.stop()
    assert source.current().problems == ()


def test_the_order_is_path_then_name_with_the_write_directory_last(tmp_path):
    for name, zones in {"z/1.yaml": "dc", "a/0/w.yaml": "a", "a/2.yaml": "b"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(bundle(**dict.fromkeys(zones, 1)))
    source = source_of(tmp_path / "z", tmp_path / "a", tmp_path / "z/1.yaml", write_dir=tmp_path / "a/0")
    assert [name for name, _ in in_force(source)] == ["c", "d", "b", "a"]


@pytest.mark.parametrize(
    "damage",
    [b"", b"\n", b"\0\0\0\0", b"spec: [", b"apiVersion: fancy", bundle(a=1).encode() + b"---\napiVer"],
)
def test_a_damaged_file_keeps_its_objects_until_it_is_mended(file, damage):
    source = source_of(file.parent)
    file.write_bytes(damage)
    source.rescan()
    assert in_force(source) == [("a", 1), ("b", 1), ("c", 1)]
    assert str(file) in source.health().degraded[0]

    file.write_text(bundle(a=2))
    source.rescan()
    assert (in_force(source), source.health().degraded) == ([("a", 2)], ())


def test_a_file_that_breaks_off_within_an_object_keeps_the_rest(file):
    source = source_of(file)
    file.write_text(bundle(a=2, b=2).partition("  zone: b")[0])
    source.rescan()
    assert in_force(source) == [("a", 2), ("b", 1), ("c", 1)]


def test_an_invalid_object_keeps_its_last_good_version_while_others_change(file):
    source = source_of(file)
    for ttl in (2, 3):
        file.write_text(bundle(a="soon", b=ttl))
        source.rescan()
        assert in_force(source) == [("a", 1), ("b", ttl)]
    (problem,) = source.current().problems
    assert (problem.object, problem.line, problem.key) == ("DNSZone/a", 7, "spec.ttl")
    assert in_force(source_of(file.parent, previous=source)) == [("a", 1), ("b", 3)]


@pytest.mark.parametrize(
    "replace", [os.mkfifo, lambda path: path.symlink_to("nowhere"), lambda path: path.symlink_to(path)]
)
def test_an_unreadable_file_keeps_its_objects(file, replace):
    source = source_of(file.parent)
    file.unlink()
    replace(file)
    source.rescan()
    assert len(in_force(source)) == 3
    assert source.health().degraded


def test_an_unreadable_directory_keeps_its_objects(file, tmp_path_factory):
    (link := tmp_path_factory.mktemp("links") / "bundles").symlink_to(file.parent)
    source = source_of(link)
    link.unlink()
    link.symlink_to(link)
    source.rescan()
    assert len(in_force(source)) == 3
    assert "cannot be read" in source.health().degraded[0]


def test_a_file_of_comments_has_no_objects(file):
    source = source_of(file)
    file.write_text("# gone\n")
    source.rescan()
    assert (in_force(source), source.health().degraded) == ([], ())


def test_a_file_is_not_read_while_it_grows(file):
    source = source_of(file)
    for text in (bundle(a=2), bundle(a=2, b=2), bundle(a=2, b=2, c=2)):
        file.write_text(text)
        source.poll()
        assert in_force(source) == [("a", 1), ("b", 1), ("c", 1)]
    source.poll()
    assert in_force(source) == [("a", 2), ("b", 2), ("c", 2)]


def test_a_rename_leaves_no_gap(file):
    announced = []
    source = source_of(file.parent, on_change=lambda: announced.append(len(in_force(source))))
    file.rename(file.with_name("moved.yaml"))
    for _ in range(3):
        source.poll()
    assert announced == [3]


def test_only_changed_files_are_parsed_again(file):
    announced = []
    source = source_of(file.parent, on_change=lambda: announced.append(True))
    before = source.current().objects[0]
    file.write_text(file.read_text())
    source.rescan()
    assert not announced
    file.with_name("zz.yaml").write_text(bundle(d=1))
    source.rescan()
    assert announced == [True]
    assert source.current().objects[0] is before


def test_a_swapped_data_link_is_followed(tmp_path):
    for ttl in (1, 2):
        (tmp_path / f"..{ttl}").mkdir()
        (tmp_path / f"..{ttl}/a.yaml").write_text(bundle(a=ttl))
    (tmp_path / "..data").symlink_to("..1")
    (tmp_path / "a.yaml").symlink_to("..data/a.yaml")
    source = source_of(tmp_path)
    (tmp_path / "..next").symlink_to("..2")
    (tmp_path / "..next").replace(tmp_path / "..data")
    source.poll()
    source.poll()
    assert in_force(source) == [("a", 2)]


def test_a_check_changes_nothing(file):
    source = source_of(file)
    file.write_text(bundle(a="soon", b=2))
    assert [problem.key for problem in source.check()] == ["spec.ttl"]
    assert (source.current().problems, len(in_force(source))) == ((), 3)


def run_once(file, data_dir):
    """A resolver's whole life, as its bundles see it."""
    source = BundleSource(BundlesConfig(paths=[file]), lambda: None, None, LastGood(data_dir))
    source.start()
    source.stop()
    return source


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", [("a", 1), ("b", 1), ("c", 1)]),
        ("spec: [", [("a", 1), ("b", 1), ("c", 1)]),
        (bundle(a=2, b="soon", c=2), [("a", 2), ("b", 1), ("c", 2)]),
        (bundle(a=2), [("a", 2)]),
        ("# nothing\n", []),
    ],
)
def test_last_good_objects_outlive_restarts(file, tmp_path, text, expected):
    run_once(file, tmp_path)
    file.write_text(text)
    assert [in_force(run_once(file, tmp_path)) for _ in range(2)] == [expected] * 2


def test_the_objects_of_a_deleted_bundle_do_not_come_back(file, tmp_path):
    run_once(file, tmp_path)
    file.unlink()
    run_once(file, tmp_path)
    file.write_text("spec: [")
    assert in_force(run_once(file, tmp_path)) == []


def test_a_saved_copy_is_rewritten_only_if_it_is_wrong_and_never_if_it_is_newer(file, tmp_path):
    run_once(file, tmp_path)
    (copy,) = (tmp_path / DIRECTORY_NAME).iterdir()
    inode, good = copy.stat().st_ino, copy.read_text()
    run_once(file, tmp_path)
    assert copy.stat().st_ino == inode
    copy.write_text(good[:50])
    run_once(file, tmp_path)
    assert copy.read_text() == good
    copy.write_text(newer := good.replace('"version":1', '"version":2'))
    assert "newer fancy-dns" in run_once(file, tmp_path).health().degraded[0]
    assert copy.read_text() == newer
