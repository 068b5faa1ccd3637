import pytest
from hypothesis import given

from fancydns.wire.names import MalformedError, read_name, to_text, to_wire
from fancydns.wire.types import type_code, type_name
from tests.unit.wire.strategies import names

HEADER = bytes(12)


@pytest.mark.parametrize(
    ("wire", "text"),
    [
        (b"\0", ""),
        (b"\3WwW\7Example\0", "www.example"),
        (b"\3a.b\1c\0", "a\\046b.c"),
        (b"\3a b\2\\\xff\0", "a\\032b.\\092\\255"),
    ],
)
def test_the_text_form(wire, text):
    assert to_text(wire) == text


@given(names)
def test_the_text_form_loses_only_the_case(name):
    text = to_text(name.to_wire())
    assert to_wire(text) == name.canonicalize().to_wire()
    assert text.count(".") == max(len(name.labels) - 2, 0)


@pytest.mark.parametrize("name", ["a..b", "a" * 64, ".".join(["a" * 63] * 4)])
def test_a_name_that_cannot_be_sent_is_refused(name):
    with pytest.raises(ValueError, match="longer than"):
        to_wire(name)


def test_pointers_are_followed():
    assert read_name(HEADER + b"\1a\0\1b\xc0\x0c\1c\xc0\x0f", 19) == (b"\1c\1b\1a\0", 23)


@pytest.mark.parametrize(
    "name", [b"\xc0\x0c", b"\1a\xc0\x0c", b"\xc0\x0e\0", b"\xc0\x00", b"\x41a\0", b"\1a" * 128 + b"\0"]
)
def test_a_loop_a_stray_pointer_or_an_overlong_name_is_malformed(name):
    with pytest.raises(MalformedError):
        read_name(HEADER + name, 12)


def test_types_by_name_and_number():
    assert [type_code(text) for text in ("aaaa", "TYPE65", "4660")] == [28, 65, 4660]
    assert [type_name(code) for code in (65, 4660)] == ["HTTPS", "TYPE4660"]
    with pytest.raises(ValueError, match="not a record type"):
        type_code("TYPE65536")
