import pytest

from fancydns.loading.watch import FileWatcher


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("upstreams: []\n")
    return path


@pytest.fixture
def changes_after(config):
    calls = []
    watcher = FileWatcher([config, None], lambda: calls.append(None))

    def poll(times):
        for _ in range(times):
            watcher.poll()
        return len(calls)

    return poll


def test_a_change_is_announced_once_when_it_has_settled(config, changes_after):
    assert changes_after(3) == 0
    config.write_text("upstreams: []\nlog:")
    assert changes_after(1) == 0
    config.write_text("upstreams: []\nlog: {level: debug}\n")
    assert changes_after(1) == 0
    assert changes_after(1) == 1
    assert changes_after(3) == 1


def test_an_emptied_or_missing_file_is_no_change(config, changes_after):
    config.write_text("")
    assert changes_after(3) == 0
    config.unlink()
    assert changes_after(3) == 0
    config.write_text("upstreams: []\n")
    assert changes_after(3) == 0
    config.write_text("log: {level: debug}\n")
    assert changes_after(2) == 1
