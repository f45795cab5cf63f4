"""The fast JSON is Python's own, byte for byte."""

import json

import pytest

from fake_bunker import FakeBunker
from fake_bunker.server import wire_json

TEXTS = [
    '{"b": [1, 2.5, null], "a": "<\\n\\"x"}',
    '["\\u22ef"]',
    '["\\u00e9"]',
    '["\\ud800"]',
    str(10**30),
    "{}",
]


@pytest.mark.parametrize("text", [*TEXTS, json.dumps(FakeBunker().state()["status"])], ids=len)
def test_both_ways(text):
    value = wire_json.decode(text)
    assert value == json.loads(text)
    assert wire_json.encode(value) == text.encode()
    assert wire_json.encode(value, "sorted") == json.dumps(value, sort_keys=True).encode()


def test_only_what_python_cannot_read_is_junk():
    assert wire_json.decode("[Infinity]") == [float("inf")]
    with pytest.raises(ValueError):
        wire_json.decode("[1,]")
