"""Checking a signed message."""

from base64 import b64decode, b64encode
from typing import NamedTuple

from embit.base import EmbitError
from embit.hashes import hash160
from embit.script import address_to_scriptpubkey

from ..causes import Cause
from ..errors import BunkerError
from . import curve
from .locks import key_hash_script
from .transaction import hash256, sized

# BIP-137's header byte is one of these plus the recovery id.
_CLASSIC_HEADER = 31
_SEGWIT_HEADER = 39


class SignedMessage(NamedTuple):
    """A signature in base64 with BIP-137's header byte, and the key that made it."""

    signature: str
    pubkey: bytes


def signed_message(text: str, signature: str, address: str, *, segwit: bool) -> SignedMessage:
    """Check that the key behind the address signed the text. Raises BunkerError.

    Older firmware gives a segwit address the header byte of a classic one, so either is taken.
    """
    try:
        return _check(text, b64decode(signature, validate=True), address, segwit)
    except (ValueError, TypeError, EmbitError):  # embit trips over some addresses with TypeError
        detail = "the signature is not of this message by that address"
        raise BunkerError(Cause.BAD_SIGNATURE, detail) from None


def _check(text: str, raw: bytes, address: str, segwit: bool) -> SignedMessage:
    header = int.from_bytes(raw[:1])
    recovery_id = (header - _CLASSIC_HEADER) % 4
    if header - recovery_id not in (_CLASSIC_HEADER, _SEGWIT_HEADER):
        raise ValueError
    digest = hash256(sized(b"Bitcoin Signed Message:\n") + sized(text.encode()))
    pubkey = curve.recover_pubkey(digest, raw[1:], recovery_id)

    if segwit:
        script = b"\x00\x14" + hash160(pubkey)
        header = _SEGWIT_HEADER + recovery_id
    else:
        script = key_hash_script(hash160(pubkey))
        header = _CLASSIC_HEADER + recovery_id
    claimed = address_to_scriptpubkey(address)
    if claimed is None or claimed.data != script:
        raise ValueError
    return SignedMessage(b64encode(bytes([header]) + raw[1:]).decode(), pubkey)
