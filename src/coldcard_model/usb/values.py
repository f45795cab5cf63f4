"""How commands and answers spell their values. An answer's first four bytes name its type."""

import json
from struct import pack

from ..bitcoin.chain import Form

LONGEST_WALLET_NAME = 32
OKAY = b"okay"
ADDRESS_FORMATS = {
    0x00: Form.P2PK,
    0x01: Form.P2PKH,
    0x07: Form.P2WPKH,
    0x08: Form.P2SH,
    0x0E: Form.P2WSH,
    0x13: Form.P2SH_P2WPKH,
    0x1A: Form.P2SH_P2WSH,
    0x23: Form.P2TR,
}


def text_of(raw: bytes) -> str:
    """Bytes from the host as text, leaving it to the device to object to them."""
    return raw.decode(errors="replace")


def text_reply(text: str) -> bytes:
    """The type says ASCII, but the device sends whatever it has."""
    return b"asci" + text.encode(errors="replace")


def json_reply(value: object) -> bytes:
    """JSON as MicroPython writes it."""
    return text_reply(json.dumps(value, ensure_ascii=False))


def number_reply(number: int) -> bytes:
    """One unsigned 32-bit number."""
    return pack("<4sI", b"int1", number)
