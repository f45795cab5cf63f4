"""JSON exactly as CKBunker reads and writes it, which is Python's `json`, at msgspec's speed.

The two differ only outside plain ASCII JSON: NaN, lone surrogates, and `\\u` escapes. There the
standard library decides.
"""

import json
from typing import Any, Literal

import msgspec

_FOLD_MARK = ("⋯".encode(), b"\\u22ef")
"""Every preview has it, so it is escaped here and not left to the slow way."""


def encode(value: Any, order: Literal["sorted"] | None = None) -> bytes:
    """One line of ASCII, with a space after each comma and colon."""
    try:
        compact = msgspec.json.encode(value, order=order).replace(*_FOLD_MARK)
        if compact.isascii():
            return msgspec.json.format(compact, indent=0)
    except UnicodeEncodeError:
        pass
    return json.dumps(value, sort_keys=bool(order)).encode()


def decode(text: str) -> Any:
    """Raises ValueError or RecursionError."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return json.loads(text)
