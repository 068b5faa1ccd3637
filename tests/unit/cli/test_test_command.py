import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from fancydns.cli.ctl import main
from fancydns.schema.expectations import expectations_for_editors
from tests.lab.objects import block_list, document, group, rule, schedule, zone

EXAMPLES = Path(__file__).parents[3] / "examples" / "bundles"
OBJECTS = [
    zone("home", "home.arpa", "nas A 10.0.0.1", "nas A 10.0.0.2", "nas MX 10 nas", "nas TXT hello you",
         "nas AAAA fd00::1", "files CNAME nas", "out CNAME example.org."),
    group("kids", "10.0.0.64/26", "id:tablet", "aa:bb:cc:dd:ee:ff"),
    rule("bed", "block", "games.example", groups=["kids"], schedule=schedule("21:00", "07:00")),
    block_list("ads", "||ads.example^"),
]  # fmt: skip
NIGHT = "at: 2027-01-04T22:00:00+01:00"


@pytest.fixture
def run(tmp_path, capsys):
    def run(*entries, objects=OBJECTS, args=(), paths=(tmp_path,)):
        (tmp_path / "objects.json").write_text(json.dumps(objects))
        (tmp_path / "a.dnstest").write_text("".join(f"- {{{entry}}}\n" for entry in entries))
        status = main([*map(str, args), "test", *map(str, paths)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("entry", "passes"),
    [
        ("ask: NAS.home.arpa., expect: [10.0.0.2, 10.0.0.1]", True),
        ("ask: nas.home.arpa, expect: [10.0.0.1]", False),
        ("ask: nas.home.arpa, expect: [10.0.0.1, 10.0.0.2, 10.0.0.3]", False),
        ("ask: nas.home.arpa aaaa, expect: ['FD00:0::1']", True),
        ("ask: nas.home.arpa MX, expect: [10 nas.home.arpa]", True),
        ("ask: nas.home.arpa TXT, expect: [hello you]", True),
        ("ask: nas.home.arpa SRV, expect: []", True),
        ("ask: no.home.arpa, expect: []", False),
        ("ask: example.org, expect: []", False),
        ("ask: no.home.arpa, expect: NXDOMAIN", True),
        ("ask: files.home.arpa, expect: [10.0.0.1, 10.0.0.2]", True),
        ("ask: files.home.arpa, expect: [nas.home.arpa., 10.0.0.1, 10.0.0.2]", True),
        ("ask: out.home.arpa, expect: [example.org]", True),
        ("ask: out.home.arpa, expect: []", False),
        ("ask: ads.example, expect: blocked, by: BlockList/ads", True),
        ("ask: ads.example, expect: blocked, by: DomainRule/bed", False),
        (f"ask: games.example, client: 10.0.0.70, {NIGHT}, expect: blocked", True),
        (f"ask: games.example, id: tablet, {NIGHT}, expect: blocked", True),
        (f"ask: games.example, mac: AA-BB-CC-DD-EE-FF, {NIGHT}, expect: blocked", True),
        (f"ask: games.example, group: kids, {NIGHT}, expect: blocked", True),
        (f"ask: games.example, group: kidz, {NIGHT}, expect: forwarded", False),
        (f"ask: games.example, {NIGHT}, expect: blocked", False),
        ("ask: games.example, group: kids, at: 2027-01-04T12:00:00Z, expect: forwarded", True),
        ("ask: example.org, client: 8.8.8.8, expect: refused", True),
    ],
)
def test_an_expectation_passes_or_fails(run, entry, passes):
    status, output = run(entry)
    assert (status, output.splitlines()[-1]) == (
        (0, "1 expectation passed") if passes else (1, "1 of 1 expectation failed")
    )


def test_a_failure_says_where_what_and_why(run, tmp_path):
    _, output = run("ask: a.example, expect: forwarded", "ask: x.ads.example, expect: forwarded")
    assert output.startswith(
        f"{tmp_path}/a.dnstest:2: x.ads.example A: expected forwarded, got blocked [0.0.0.0] by BlockList/ads"
    )
    report = json.loads(run("ask: ads.example, expect: local", args=["--json"])[1])
    assert (report["passed"], report["failed"], report["results"][0]["line"]) == (0, 1, 1)


def test_mistakes_come_all_at_once_with_the_bundles(run):
    entries = (
        "ask: a.example, expcet: blocked",
        "ask: a.example Q, expect: blocked",
        "ask: a, expect: [10.0.0.300]",
    )
    status, output = run(*entries, objects=[rule("bad", "ban", "a.example")])
    assert status == 1
    assert all(
        text in output
        for text in (
            ':1: expcet: unknown key; did you mean "expect"?',
            ":2: ask",
            ":3: expect[0]",
            "DomainRule/bad",
        )
    )


def test_having_nothing_to_check_is_a_failure(run, tmp_path):
    assert run() == (
        1,
        "fancy-dnsctl: found no expectation; write them in a file named *.dnstest beside the bundles\n",
    )
    assert run("ask: a, expect: forwarded", paths=[tmp_path, tmp_path / "typo"])[0] == 1


@pytest.mark.parametrize("name", ["a.dnstest", "objects.json"])
def test_one_file_brings_those_beside_it(run, tmp_path, name):
    assert run("ask: ads.example, expect: blocked", paths=[tmp_path / name])[0] == 0


def test_the_config_is_honoured(run, tmp_path_factory):
    config = tmp_path_factory.mktemp("etc") / "config.yaml"
    settings = {"blocklist": {"mode": "nxdomain"}, "objects": [rule("inline", "block", "b.example")]}
    config.write_text(json.dumps(settings | {"cache": {"persist": {"path": "data/cache.db"}}}))
    entry = "ask: b.example, expect: nxdomain"
    assert (run(entry)[0], run(entry, args=["--config", config])[0]) == (1, 0)
    assert list(config.parent.iterdir()) == [config]


def test_only_a_list_that_is_needed_must_be_had(run):
    objects = [*OBJECTS, document("BlockList", "gone", url="file:absent.txt", groups=["kids"])]
    assert (
        run(
            "ask: a.example, expect: forwarded",
            "ask: nas.home.arpa, group: kids, expect: local",
            objects=objects,
        )[0]
        == 0
    )
    status, output = run("ask: a.example, group: kids, expect: forwarded", objects=objects)
    assert (status, "BlockList/gone" in output) == (1, True)


def test_the_examples_pass_and_fit_the_schema():
    assert main(["test", str(EXAMPLES)]) == 0
    schema = expectations_for_editors()
    jsonschema.validate(YAML(typ="safe").load(EXAMPLES / "home.dnstest"), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate([{"ask": "a.example", "expect": "banned"}], schema)
