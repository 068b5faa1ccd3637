import pytest

from fancydns.model.config import RecordsFileConfig
from fancydns.model.problems import InvalidError
from fancydns.sources import records
from fancydns.sources.records import RecordsFileSource
from tests.lab.kube_documents import records_json
from tests.lab.waiting import wait_for

ONE = records_json({"a.ts.net": ["10.0.0.1"]})
TWO = records_json({"a.ts.net": ["10.0.0.2"]})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "records.json"


def source_of(path, on_change=print):
    return RecordsFileSource(RecordsFileConfig.model_validate({"path": str(path)}), on_change)


def held(source):
    return {name: list(map(str, ips)) for name, ips in source.current().hosts[0].addresses.items()}


@pytest.fixture
def followed(path, monkeypatch):
    """A running source that began with ONE, and all that it has held since."""
    monkeypatch.setattr(records, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(records, "SETTLE_SECONDS", 0.05)
    path.write_text(ONE)
    seen = []
    source = source_of(path, lambda: seen.append(held(source)))
    source.start()
    yield source, seen
    source.stop()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_both_families_in_any_spelling(path, encoding):
    text = records_json({"Web.TS.net.": ["10.0.0.1", "10.0.0.2", "10.0.0.1"]}, {"web.ts.net": "FD7A::7"})
    path.write_text(text, encoding=encoding)
    assert held(source_of(path)) == {"web.ts.net": ["10.0.0.1", "10.0.0.2", "fd7a::7"]}


def test_a_bad_name_or_address_is_skipped_and_reported(path):
    ip4 = {
        "a.ts.net": ["10.0.0.1", "fd7a::1", 7, "10.0.0.256"],
        "b..ts.net": ["10.0.0.2"],
        "bank.example": ["10.0.0.3"],
    }
    path.write_text(records_json(ip4, {"c.ts.net": ["fe80::1%eth0"]}))
    source = source_of(path)
    assert held(source) == {"a.ts.net": ["10.0.0.1"]}
    keys = [problem.key for problem in source.current().problems]
    assert keys == [*["ip4.a.ts.net"] * 3, "ip4.b..ts.net", "ip4.bank.example", "ip6.c.ts.net"]


@pytest.mark.parametrize("text", [None, "", " \n", '{"version": "v1alpha1"}'])
def test_a_missing_or_empty_file_means_no_records(path, text):
    if text is not None:
        path.write_text(text)
    assert held(source_of(path)) == {}


BROKEN = [
    ('{\n"version": "v1al', "records.json:2: not valid JSON"),
    ("[" * 100_000, "nested too deeply"),
    ("[]", "expected a JSON object"),
    ('{"version": "v2"}', 'unknown version "v2"'),
    ('{"ip4": {}}', "unknown version null"),
    ('{"version": "v1alpha1", "ip4": []}', "ip4: expected an object"),
    ('{"version": "v1alpha1", "IPv4": {}}', "did you mean ip4?"),
]


@pytest.mark.parametrize(("text", "cause"), BROKEN, ids=[cause for _, cause in BROKEN])
def test_a_broken_file_refuses_a_start_and_later_keeps_the_last_good_records(followed, path, text, cause):
    source, seen = followed
    path.write_text(text)
    with pytest.raises(InvalidError) as caught:
        source_of(path)
    assert cause in str(caught.value)
    assert cause in wait_for(lambda: source.health().degraded)[0]
    assert held(source) == {"a.ts.net": ["10.0.0.1"]}
    path.write_text(TWO)
    wait_for(lambda: seen[-1:] == [{"a.ts.net": ["10.0.0.2"]}])
    assert not source.health().degraded


def test_a_file_caught_empty_in_the_middle_of_a_write_does_not_count(followed, path, monkeypatch):
    monkeypatch.setattr(records, "SETTLE_SECONDS", 60)
    source, seen = followed
    reads, read_text = [], records.read_text
    monkeypatch.setattr(records, "read_text", lambda *a, **k: reads.append(read_text(*a, **k)) or reads[-1])
    with path.open("w") as file:
        wait_for(lambda: reads.count("") > 2, "the empty file to be read")
        file.write(TWO)
    assert wait_for(lambda: seen) == [{"a.ts.net": ["10.0.0.2"]}]
    assert not source.health().degraded


@pytest.mark.parametrize("empty", [lambda path: path.write_text(""), lambda path: path.unlink()])
def test_a_file_that_stays_empty_or_missing_does_count(followed, path, empty):
    _, seen = followed
    empty(path)
    assert wait_for(lambda: seen) == [{}]
