"""Scripts, addresses and amounts, as the device recognises and shows them."""

from enum import StrEnum
from hashlib import sha256
from typing import Literal, get_args

from embit import base58
from embit.hashes import ripemd160
from embit.networks import NETWORKS

from . import bech32, curve

Chain = Literal["BTC", "XTN", "XRT"]

CHAINS: tuple[Chain, ...] = get_args(Chain)
COIN = 100_000_000

OP_1 = 0x51
OP_16 = 0x60
OP_RETURN = b"\x6a"

_NETWORKS = {"BTC": NETWORKS["main"], "XTN": NETWORKS["test"], "XRT": NETWORKS["regtest"]}
_P2SH_VERSIONS = (0x05, 0xC4)
LONGEST_BASE58_ADDRESS = 39


class Form(StrEnum):
    """A kind of output script."""

    P2PK = "p2pk"
    P2PKH = "p2pkh"
    P2WPKH = "p2wpkh"
    P2SH_P2WPKH = "p2sh-p2wpkh"
    P2SH = "p2sh"
    P2WSH = "p2wsh"
    P2SH_P2WSH = "p2sh-p2wsh"
    P2TR = "p2tr"
    OP_RETURN = "op_return"
    UNKNOWN = "unknown"


WITNESS_FORMS = frozenset({Form.P2WPKH, Form.P2WSH, Form.P2TR})
KEY_FORMS = frozenset({Form.P2PK, Form.P2PKH, Form.P2WPKH})
"""Those that name one ECDSA key, or its hash, with no script in between."""

# By length and first two bytes: the form, and how it must end.
_TEMPLATES = {
    (22, b"\x00\x14"): (Form.P2WPKH, b""),
    (34, b"\x00\x20"): (Form.P2WSH, b""),
    (25, b"\x76\xa9"): (Form.P2PKH, b"\x88\xac"),
    (23, b"\xa9\x14"): (Form.P2SH, b"\x87"),
    # The device takes every later witness version for Taproot too.
    **{(34, bytes([opcode, 32])): (Form.P2TR, b"") for opcode in range(OP_1, OP_16 + 1)},
}


def hash160(data: bytes) -> bytes:
    """RIPEMD-160 of SHA-256."""
    digest: bytes = ripemd160(sha256(data).digest())
    return digest


def hash256(data: bytes) -> bytes:
    """SHA-256, twice."""
    return sha256(sha256(data).digest()).digest()


def classify(script: bytes) -> Form:
    """What an output script looks like from outside; the wrapped forms show as P2SH."""
    size = len(script)
    if template := _TEMPLATES.get((size, script[:2])):
        form, end = template
        if script.endswith(end) and (size != 25 or script[2] == 20):
            return form
    if size in (35, 67) and script[0] == size - 2 and script[-1] == 0xAC:
        return Form.P2PK
    return Form.OP_RETURN if script.startswith(OP_RETURN) else Form.UNKNOWN


def p2pkh_script(key_hash: bytes) -> bytes:
    """The classic script that pays to the hash of a key."""
    return b"\x76\xa9\x14" + key_hash + b"\x88\xac"


def _p2sh_script(script_hash: bytes) -> bytes:
    return b"\xa9\x14" + script_hash + b"\x87"


def locking_script(form: Form, payee: bytes) -> bytes:
    """The output script that pays to a public key or, for the script forms, to a script.

    Raises ValueError for Taproot with a key that is not on the curve.
    """
    match form:
        case Form.P2WPKH:
            return b"\x00\x14" + hash160(payee)
        case Form.P2TR:
            return b"\x51\x20" + curve.taproot_output_key(payee[-32:])
        case Form.P2WSH:
            return b"\x00\x20" + sha256(payee).digest()
        case Form.P2PKH:
            return p2pkh_script(hash160(payee))
        case Form.P2PK:
            return bytes([len(payee)]) + payee + b"\xac"
        case Form.P2SH_P2WPKH:
            payee = locking_script(Form.P2WPKH, payee)
        case Form.P2SH_P2WSH:
            payee = locking_script(Form.P2WSH, payee)
    return _p2sh_script(hash160(payee))


def address_of(script: bytes, chain: Chain) -> str | None:
    """The address of an output script, or None if it has none."""
    form = classify(script)
    network = _NETWORKS[chain]
    if form in WITNESS_FORMS:
        return bech32.encode(network["bech32"], script[0] % (OP_1 - 1), script[2:])
    if form is Form.P2PKH:
        return str(base58.encode_check(network["p2pkh"] + script[3:23]))
    if form is Form.P2SH:
        return str(base58.encode_check(network["p2sh"] + script[2:22]))
    return None


def script_of(address: str) -> bytes | None:
    """The output script behind an address of any chain, or None if it is not an address."""
    if witness := bech32.decode(address):
        version, program = witness
        opcode = OP_1 - 1 + version if version else 0
        return bytes([opcode, len(program)]) + program
    if len(address) > LONGEST_BASE58_ADDRESS:
        return None
    try:
        payload = bytes(base58.decode_check(address))
    except ValueError:
        return None
    if len(payload) != 21:
        return None
    if payload[0] in _P2SH_VERSIONS:
        return _p2sh_script(payload[1:])
    return p2pkh_script(payload[1:])


def coins(sats: int) -> str:
    """An amount in whole coins, with all eight decimals."""
    return f"{sats // COIN}.{sats % COIN:08d}"


def short_coins(sats: int) -> str:
    """An amount in whole coins, without trailing zeros."""
    return coins(sats).rstrip("0").rstrip(".")
