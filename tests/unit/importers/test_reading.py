import gzip
import sqlite3
import tarfile
from pathlib import Path

import pytest

from fancydns.importers import archive, zonefile
from fancydns.importers.adguard.config import import_adguard
from fancydns.importers.blocky.config import import_blocky
from fancydns.importers.forwarding import reverse_zones
from fancydns.importers.hosts import import_hosts
from fancydns.importers.pihole.teleporter import import_pihole
from fancydns.importers.zonefile import import_zone
from fancydns.model.problems import InvalidError
from tests.lab import teleporter

SAMPLES = Path(__file__).parents[2] / "lab" / "samples"
READERS = {
    "hosts": import_hosts,
    "db.shop.example": import_zone,
    "AdGuardHome.yaml": import_adguard,
    "blocky.yml": import_blocky,
}


@pytest.fixture
def write(tmp_path):
    def write(text, name="file"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same(write, name, encoding):
    saved = write((SAMPLES / name).read_text().replace("\n", "\r\n").encode(encoding), name)
    assert READERS[name](saved).documents == READERS[name](SAMPLES / name).documents


@pytest.mark.parametrize("read", [*READERS.values(), import_pihole])
def test_a_file_of_another_kind_is_refused_by_name(write, tmp_path, read):
    others = [SAMPLES / name for name, reader in READERS.items() if reader is not read]
    for path in (*others, write(""), write(b"\x00\xff" * 99, "binary"), tmp_path / "absent", tmp_path):
        with pytest.raises(InvalidError) as refusal:
            read(path)
        assert refusal.value.problems[0].file == str(path)


@pytest.mark.parametrize(
    ("read", "text", "line", "message"),
    [
        (import_zone, "$ORIGIN a.example.\nx A 10.0.0.1\ny A nonsense\nz A 10.0.0.2\n", 3, "malformed"),
        (import_zone, "$ORIGIN a.example.\n$INCLUDE other.zone\n", 2, "is not followed"),
        (import_zone, "$ORIGIN a.example.\n\x1b[32mx A 10.0.0.1\n", 2, "colour codes"),
        (import_zone, "x A 10.0.0.1\n", None, "--origin"),
        (import_zone, "$ORIGIN a.example.\nx A 10.0.0.1\nx CNAME y\n", None, "must stand alone"),
        (
            import_adguard,
            "schema_version: 29\ndns:\n  upstream_dns: {a: b}\n",
            3,
            "dns.upstream_dns: expected text",
        ),
        (import_blocky, "blocking:\n  denylists: [ads]\n", 2, "blocking.denylists: expected a mapping"),
    ],
)
def test_a_mistake_is_named_with_its_place(write, read, text, line, message):
    with pytest.raises(InvalidError, match=message) as refusal:
        read(write(text))
    assert refusal.value.problems[0].line == line


def test_an_endless_generate_stops_at_the_limit(write, monkeypatch):
    monkeypatch.setattr(zonefile, "MAX_RECORDS", 50)
    with pytest.raises(InvalidError, match="limit of 50 records"):
        import_zone(write("$ORIGIN a.example.\n$GENERATE 1-2000000000 h$ A 10.0.0.1\n"))


@pytest.mark.parametrize("pack", [teleporter.write_zip, teleporter.write_tar])
def test_archives_are_read_under_limits(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(archive, "MAX_BYTES", 2 << 20)
    with pytest.raises(InvalidError, match="limit of 2 MB"):
        import_pihole(pack(tmp_path / "large", {"a": bytes(3 << 19), "b": bytes(3 << 19)}))
    with pytest.raises(InvalidError, match="limit of 1000 files"):
        import_pihole(pack(tmp_path / "many", dict.fromkeys(map(str, range(1001)), b"")))


def test_nothing_is_unpacked_and_links_are_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private").write_text("10.0.0.1 private.lan")
    path = teleporter.write_tar(tmp_path / "a.tar.gz", {"../outside": "x", "./inside": "y"})
    path.write_bytes(gzip.decompress(path.read_bytes()))
    with tarfile.open(path, "a") as tar:
        link = tarfile.TarInfo("custom.list")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private")
        tar.addfile(link)
    assert archive.read_archive(path) == {"../outside": b"x", "inside": b"y"}
    assert {found.name for found in tmp_path.iterdir()} == {"private", "a.tar.gz"}
    assert not (tmp_path.parent / "outside").exists()


@pytest.mark.parametrize("make", [teleporter.version_5, teleporter.version_6])
def test_an_archive_that_is_cut_short_is_refused(tmp_path, make):
    path = make(tmp_path, "https://lists.example/ads.txt")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InvalidError, match="damaged"):
        import_pihole(path)


def test_damaged_tables_are_refused(tmp_path):
    database = sqlite3.connect(":memory:")
    database.execute(
        'CREATE VIEW "group" AS WITH n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT * FROM n'
    )
    archives = [
        {"pihole.toml": "", "gravity.db": database.serialize()},
        {"pihole.toml": "", "gravity.db": "not a database"},
        {"adlist.json": "[1]", "group.json": "[]"},
        {"adlist.json": '[{"id": 1}]', "group.json": "[]"},
    ]
    database.close()
    for files in archives:
        with pytest.raises(InvalidError, match="is damaged"):
            import_pihole(teleporter.write_zip(tmp_path / "a.zip", files))


@pytest.mark.parametrize(
    ("cidr", "zones"),
    [
        ("10.0.0.0/8", ["10.in-addr.arpa"]),
        ("192.168.2.7/23", ["2.168.192.in-addr.arpa", "3.168.192.in-addr.arpa"]),
        ("fc00::/7", ["c.f.ip6.arpa", "d.f.ip6.arpa"]),
    ],
)
def test_a_networks_reverse_zones(cidr, zones):
    assert reverse_zones(cidr) == zones


def test_older_layouts(write):
    adguard = "filters: []\ndns: {rewrites: [{domain: a, answer: 10.0.0.1}]}\nclients: [{name: A, ids: [b]}]"
    assert [found["kind"] for found in import_adguard(write(adguard)).documents] == [
        "ClientGroup",
        "AddressOverride",
    ]
    blocky = "upstream: {default: [10.0.0.1]}\nblocking: {blackLists: {a: [a.txt]}, clientGroupsBlock: {default: [a]}}"
    migration = import_blocky(write(blocky))
    assert (migration.config["upstreams"], migration.documents[0]["spec"]["url"]) == (
        ["10.0.0.1"],
        "file:a.txt",
    )


@pytest.mark.parametrize(
    ("name", "head", "origin"),
    [
        ("file", "@ SOA ns admin 1 1 1 1 60", "shop.example"),
        ("file", "shop.example. SOA ns admin 1 1 1 1 60", None),
        ("file", "$ORIGIN .\nshop.example SOA a. b. 1 1 1 1 60\n$ORIGIN shop.example.", None),
        ("file", "$ORIGIN shop.example.", None),
        ("shop.example.zone", "@ SOA ns admin 1 1 1 1 60", None),
        ("db.shop.example", "", None),
    ],
)
def test_a_zones_name_is_found_wherever_it_is(write, name, head, origin):
    spec = import_zone(write(f"{head}\nwww 60 MX 10 mail\n", name), origin).documents[0]["spec"]
    assert spec["zone"] == "shop.example"
    assert spec["records"][-1] == {"name": "www", "type": "MX", "values": ["10 mail.shop.example."]}


def test_no_break_spaces_in_a_zone_separate_fields_except_in_quotes(write):
    text = '$ORIGIN a.example.\nx\xa0TXT\xa0"a\xa0b"\n'
    [record] = import_zone(write(text)).documents[0]["spec"]["records"]
    assert record == {"name": "x", "type": "TXT", "values": ['"a\\194\\160b"']}
