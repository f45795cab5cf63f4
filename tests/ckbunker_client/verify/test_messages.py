"""A signed message is checked against its address, and comes out in BIP-137's form."""

from base64 import b64decode

import pytest

from bunker_contract import loopback
from ckbunker_client import BunkerError, Cause
from ckbunker_client.verify import signed_message
from coldcard_model import FIRMWARES
from tests.common import MESSAGE_PATH, wally

from .samples import base64

SEGWIT = "tb1q6rz28mcfaxtmd6v789l9rrlrusdprr9pqcpvkl"
CLASSIC = "mzYpQmSAGYWWyTLiLGbGaG8T3rHdjNcV11"
SECRET = bytes(31) + b"\1"
GENERATOR = "0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
ADDRESSES = {
    True: "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4",
    False: "1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH",
}


def signature(text, shift=0):
    """wallycore's, whose header byte is a classic one."""
    library = wally.library()
    digest = library.format_bitcoin_message(text.encode(), library.BITCOIN_MESSAGE_FLAG_HASH)
    flags = library.EC_FLAG_ECDSA | library.EC_FLAG_RECOVERABLE
    raw = bytes(library.ec_sig_from_bytes(SECRET, digest, flags))
    return base64(bytes([raw[0] + shift]) + raw[1:])


@pytest.mark.parametrize("segwit", [False, True])
@pytest.mark.parametrize("shift", [0, 8])
def test_either_header_byte_gives_the_bip_137_form(segwit, shift):
    texts = ["hello", "one", "two", "three", "four"]
    assert {b64decode(signature(text))[0] for text in texts} == {31, 32}
    for text in texts:
        found = signed_message(text, signature(text, shift), ADDRESSES[segwit], segwit=segwit)
        assert found == (signature(text, 8 * segwit), bytes.fromhex(GENERATOR))


def test_anything_else_is_a_bad_signature():
    good = signature("hello")
    answers = [
        (signature("other"), ADDRESSES[True]),
        *[(signature("hello", shift), ADDRESSES[True]) for shift in (-4, 2, 4, 12, 100)],
        *[(text, ADDRESSES[True]) for text in ("", good[:-4], "*" + good)],
        *[(good, text) for text in (ADDRESSES[False], SEGWIT, "", "x1y", "3QJmnh")],
    ]
    for text, address in answers:
        with pytest.raises(BunkerError) as caught:
            signed_message("hello", text, address, segwit=True)
        assert caught.value.cause is Cause.BAD_SIGNATURE
        assert caught.value.detail == "the signature is not of this message by that address"


@pytest.mark.parametrize("firmware", FIRMWARES)
async def test_every_firmware_gives_the_same_form(firmware):
    async with loopback(firmware=firmware) as pair:
        segwit = await pair.client.sign_message("hello", MESSAGE_PATH)
        classic = await pair.client.sign_message("hello", MESSAGE_PATH, "classic")
    assert (segwit.address, classic.address) == (SEGWIT, CLASSIC)
    assert segwit.pubkey == classic.pubkey
    assert b64decode(segwit.signature)[0] in range(39, 43)
    assert b64decode(classic.signature)[0] in range(31, 35)
