"""Scripts, addresses and amounts, as the device recognises and shows them."""

from enum import StrEnum
from functools import lru_cache
from hashlib import sha256
from typing import Literal, get_args

from embit import base58, bech32
from embit.ec import PublicKey
from embit.hashes import hash160 as _hash160
from embit.networks import NETWORKS
from embit.script import Script

Chain = Literal["BTC", "XTN", "XRT"]

CHAINS: tuple[Chain, ...] = get_args(Chain)
NETWORK = {"BTC": NETWORKS["main"], "XTN": NETWORKS["test"], "XRT": NETWORKS["regtest"]}
COIN = 100_000_000


class Form(StrEnum):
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


def hash160(data: bytes) -> bytes:
    return bytes(_hash160(data))


def hash256(data: bytes) -> bytes:
    return sha256(sha256(data).digest()).digest()


def classify(script: bytes) -> Form:
    """What an output script looks like from outside; the wrapped forms show as P2SH."""
    size, start = len(script), script[:2]
    if size == 22 and start == b"\x00\x14":
        return Form.P2WPKH
    if size == 34 and start == b"\x00\x20":
        return Form.P2WSH
    if size == 34 and 0x51 <= script[0] <= 0x60 and script[1] == 0x20:
        return Form.P2TR
    if size == 25 and script[:3] == b"\x76\xa9\x14" and script[23:] == b"\x88\xac":
        return Form.P2PKH
    if size == 23 and start == b"\xa9\x14" and script[22] == 0x87:
        return Form.P2SH
    if size in (35, 67) and script[0] == size - 2 and script[-1] == 0xAC:
        return Form.P2PK
    return Form.OP_RETURN if script[:1] == b"\x6a" else Form.UNKNOWN


def p2pkh_script(key_hash: bytes) -> bytes:
    return b"\x76\xa9\x14" + key_hash + b"\x88\xac"


def locking_script(form: Form, secret: bytes) -> bytes:
    """The output script that pays to a public key or, for the script forms, to a script."""
    match form:
        case Form.P2PK:
            return bytes([len(secret)]) + secret + b"\xac"
        case Form.P2PKH:
            return p2pkh_script(hash160(secret))
        case Form.P2WPKH:
            return b"\x00\x14" + hash160(secret)
        case Form.P2WSH:
            return b"\x00\x20" + sha256(secret).digest()
        case Form.P2TR:
            return b"\x51\x20" + PublicKey.from_xonly(secret[-32:]).taproot_tweak().xonly()
        case Form.P2SH_P2WPKH:
            return locking_script(Form.P2SH, locking_script(Form.P2WPKH, secret))
        case Form.P2SH_P2WSH:
            return locking_script(Form.P2SH, locking_script(Form.P2WSH, secret))
    return b"\xa9\x14" + hash160(secret) + b"\x87"


@lru_cache(maxsize=1024)  # bech32 in Python costs as much as a signature
def address_of(script: bytes, chain: Chain) -> str | None:
    form = classify(script)
    if form in WITNESS_FORMS:  # embit's Script knows no witness version above 1
        return str(bech32.encode(NETWORK[chain]["bech32"], script[0] % 0x50, script[2:]))
    return str(Script(script).address(NETWORK[chain])) if form in (Form.P2PKH, Form.P2SH) else None


@lru_cache(maxsize=1024)
def script_of(address: str) -> bytes | None:
    """The output script behind an address of any chain, or None if it is not an address."""
    prefix = address.lower().rpartition("1")[0]
    version, program = bech32.decode(prefix, address)
    if version is not None:
        return bytes([version and version + 0x50, len(program), *program])
    try:
        payload = bytes(base58.decode_check(address)) if len(address) < 40 else b""
    except ValueError:
        return None
    if len(payload) != 21:
        return None
    return (
        b"\xa9\x14" + payload[1:] + b"\x87"
        if payload[0] in (0x05, 0xC4)
        else p2pkh_script(payload[1:])
    )


def coins(sats: int) -> str:
    return f"{sats // COIN}.{sats % COIN:08d}"


def short_coins(sats: int) -> str:
    return coins(sats).rstrip("0").rstrip(".")
