"""Paths as people and programs write them."""

import pytest

from coldcard_model import DeviceError
from coldcard_model.bitcoin import paths
from tests.coldcard_model.policies import MK3, MK4

DEEPEST = "m" + "/1" * 12


@pytest.mark.parametrize(
    ("text", "normalised"),
    [
        ("", "m"),
        ("M", "m"),
        ("84'/1P/0H/2p/0", "m/84h/1h/0h/2h/0"),
        ("m/2147483647h", "m/2147483647h"),
        (DEEPEST, DEEPEST),
    ],
)
def test_spellings(text, normalised):
    assert paths.normalise(text) == paths.normalise(text, MK3) == normalised
    assert paths.normalise(f"\t{text} \n") == normalised
    assert paths.show(paths.parse(normalised)) == normalised
    assert paths.show(paths.parse(normalised), MK3) == normalised.replace("h", "'")


def test_indexes():
    assert paths.parse("m/0h/5/44h") == (0x8000_0000, 5, 0x8000_002C)


@pytest.mark.parametrize(
    ("text", "on_mk4", "on_mk3"),
    [
        ("m/\x01", "must be ascii printable", "invalid characters"),
        ("m/\N{ARABIC-INDIC DIGIT ONE}", "must be ascii printable", "invalid characters"),
        ("m/1/*", "invalid characters in path", "invalid characters"),
        ("m/m", "invalid characters in path", "invalid characters"),
        (DEEPEST + "/1", "too deep", "too deep"),
        (DEEPEST + "/x", "invalid characters in path", "invalid characters"),
        (DEEPEST[:-1], "empty path component", "empty path component"),
        ("m/", "empty path component", "empty path component"),
        ("/1", "empty path component", "empty path component"),
        ("m/'/01", "empty path component", "empty path component"),
        ("m/1/01h//", "bad component: 01", "bad component: 01"),
        ("m/2147483648", "bad component: 2147483648", "bad component: 2147483648"),
        ("m/1hh", "bad component: 1h", "bad component: 1'"),
        ("m5", "bad component: m5", "bad component: m5"),
    ],
)
def test_what_is_no_path(text, on_mk4, on_mk3):
    for firmware, expected in (MK4, on_mk4), (MK3, on_mk3):
        with pytest.raises(DeviceError) as caught:
            paths.normalise(text, firmware)
        assert str(caught.value) == expected


def test_a_star_is_only_a_whole_last_step():
    assert paths.normalise("1/*'", wildcard=True) == "m/1/*h"
    assert paths.normalise("*", wildcard=True) == "m/*"
    for text in "m/*/1", "m/1*", "m/x/*", "m/1/2/x/*", "m/**":
        with pytest.raises(DeviceError):
            paths.normalise(text, wildcard=True)


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [
        ("any", ["m", "m/1h", "m/1h/2", "m/1h/2h", "m/1h/2/3", "m/2h/2"]),
        ("m/1h/2", ["m/1h/2"]),
        ("m/1h/*", ["m/1h/2"]),
        ("m/1h/*h", ["m/1h/2h"]),
        ("m/*", []),
    ],
)
def test_patterns(pattern, allowed):
    tried = ["m", "m/1h", "m/1h/2", "m/1h/2h", "m/1h/2/3", "m/2h/2"]
    assert [path for path in tried if paths.allowed(path, [pattern])] == allowed
