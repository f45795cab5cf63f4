"""How a coin is locked, and so what a signature for it must look like.

Everything here is taken from the PSBT that was sent, never from the answer.
"""

import re
from enum import Enum, auto
from hashlib import sha256
from typing import NamedTuple

from embit.hashes import hash160
from msgspec import Struct

from . import fields as keys
from .fields import Fields
from .transaction import TxOut, push, read_pushes

_P2PKH = re.compile(rb"\x76\xa9\x14.{20}\x88\xac", re.DOTALL)
_P2PK = re.compile(rb"(\x21.{33}|\x41.{65})\xac", re.DOTALL)
_P2SH = re.compile(rb"\xa9\x14(.{20})\x87", re.DOTALL)
_MULTISIG = re.compile(rb"([\x51-\x60])((?:\x21.{33}|\x41.{65})+)([\x51-\x60])\xae", re.DOTALL)

# The start and the length of a witness program
_P2WPKH = (b"\x00\x14", 22)
_P2WSH = (b"\x00\x20", 34)
_P2TR = (b"\x51\x20", 34)

_SMALL_NUMBERS = 0x50  # OP_1 to OP_16 follow it


class Rules(Enum):
    """Which signature hash a coin is signed under."""

    LEGACY = auto()
    SEGWIT = auto()
    TAPROOT = auto()


class Multisig(NamedTuple):
    """How many of which keys must sign, in the script's order."""

    threshold: int
    pubkeys: list[bytes]


class Lock(Struct, frozen=True):
    """A coin, and the script that it comes down to."""

    coin: TxOut
    rules: Rules
    script_code: bytes
    """What the signatures commit to. For Taproot, the output key."""
    redeem_script: bytes | None = None
    witness_script: bytes | None = None

    def segwit_script_sig(self) -> bytes:
        """The only scriptSig that a segwit coin allows."""
        if self.redeem_script is None:
            return b""
        return push(self.redeem_script)

    def names(self, pubkey: bytes) -> bool:
        """Whether the script has any use for a signature by this key."""
        return hash160(pubkey) in self.script_code or pubkey in self.script_code

    def is_key_hash(self) -> bool:
        """Whether it is unlocked by a signature and the key that made it."""
        return bool(_P2PKH.fullmatch(self.script_code))

    def bare_key(self) -> bytes | None:
        """The key of a pay-to-key script."""
        if found := _P2PK.fullmatch(self.script_code):
            return found[1][1:]
        return None

    def multisig(self) -> Multisig | None:
        """The terms of a plain m-of-n script."""
        found = _MULTISIG.fullmatch(self.script_code)
        if not found:
            return None
        pubkeys = read_pushes(found[2])
        if len(pubkeys) != ord(found[3]) - _SMALL_NUMBERS:
            return None
        return Multisig(ord(found[1]) - _SMALL_NUMBERS, pubkeys)


def read_lock(fields: Fields, coin: TxOut | None) -> Lock:
    """Raises ValueError if the input's coin or scripts are missing or do not belong together."""
    if coin is None:
        raise ValueError("the PSBT does not say what it spends")
    script = coin.script
    if (script[:2], len(script)) == _P2TR:
        return Lock(coin, Rules.TAPROOT, script[2:])

    redeem_script = None
    if wrapped := _P2SH.fullmatch(script):
        script = redeem_script = _redeem_script(fields)
        if hash160(script) != wrapped[1]:
            raise ValueError("its redeem script is missing or not the coin's")

    program = (script[:2], len(script))
    if program == _P2WPKH:
        return Lock(coin, Rules.SEGWIT, key_hash_script(script[2:]), redeem_script)
    if program == _P2WSH:
        witness_script = fields.get(keys.WITNESS_SCRIPT, b"")
        if sha256(witness_script).digest() != script[2:]:
            raise ValueError("its witness script is missing or not the coin's")
        return Lock(coin, Rules.SEGWIT, witness_script, redeem_script, witness_script)
    return Lock(coin, Rules.LEGACY, script, redeem_script)


def segwit_script_sig(fields: Fields, coin: TxOut | None) -> bytes | None:
    """The scriptSig that the input will have, if the PSBT shows it to be segwit."""
    if coin and (coin.script[:2], len(coin.script)) in (_P2WPKH, _P2WSH, _P2TR):
        return b""
    try:
        lock = read_lock(fields, coin)
    except ValueError:
        return None
    if lock.rules is Rules.LEGACY:
        return None
    return lock.segwit_script_sig()


def key_hash_script(key_hash: bytes) -> bytes:
    """The P2PKH script for a key's hash."""
    return b"\x76\xa9\x14" + key_hash + b"\x88\xac"


def _redeem_script(fields: Fields) -> bytes:
    """Some wallets leave out the redeem script where the witness script implies it."""
    if keys.REDEEM_SCRIPT in fields:
        return fields[keys.REDEEM_SCRIPT]
    return _P2WSH[0] + sha256(fields.get(keys.WITNESS_SCRIPT, b"")).digest()
