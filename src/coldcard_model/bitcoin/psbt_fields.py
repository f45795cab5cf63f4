"""The key types of a PSBT (BIP-174, 370, 371 and 373), and how a firmware treats each."""

from dataclasses import dataclass
from functools import cache

Fields = dict[bytes, bytes]
"""One map of a PSBT. A key is its type followed by its data."""

# Global
UNSIGNED_TX = b"\x00"
XPUB = b"\x01"
TX_VERSION = b"\x02"
FALLBACK_LOCKTIME = b"\x03"
INPUT_COUNT = b"\x04"
OUTPUT_COUNT = b"\x05"
MODIFIABLE = b"\x06"
PROOF_MESSAGE = b"\x09"
VERSION = b"\xfb"

# Inputs
PREVIOUS_TX = b"\x00"
WITNESS_UTXO = b"\x01"
PARTIAL_SIG = b"\x02"
SIGHASH = b"\x03"
IN_REDEEM = b"\x04"
IN_WITNESS = b"\x05"
IN_PATH = b"\x06"
FINAL_SCRIPT = b"\x07"
FINAL_WITNESS = b"\x08"
PREVIOUS_TXID = b"\x0e"
PREVIOUS_INDEX = b"\x0f"
SEQUENCE = b"\x10"
NEEDS_TIME = b"\x11"
NEEDS_HEIGHT = b"\x12"
TAP_KEY_SIG = b"\x13"
TAP_SCRIPT_SIG = b"\x14"
TAP_LEAF_SCRIPT = b"\x15"
IN_TAP_PATH = b"\x16"
IN_INTERNAL_KEY = b"\x17"
TAP_MERKLE_ROOT = b"\x18"
IN_MUSIG_TYPES = b"\x1a\x1b\x1c"

# Outputs
OUT_REDEEM = b"\x00"
OUT_WITNESS = b"\x01"
OUT_PATH = b"\x02"
OUT_AMOUNT = b"\x03"
OUT_SCRIPT = b"\x04"
OUT_INTERNAL_KEY = b"\x05"
OUT_TAP_TREE = b"\x06"
OUT_TAP_PATH = b"\x07"
OUT_MUSIG_KEYS = b"\x08"

PROPRIETARY = b"\xfc"
ATTESTATION = PROPRIETARY + b"\x08COINKITE\x00"

V2_GLOBALS = frozenset({TX_VERSION, FALLBACK_LOCKTIME, INPUT_COUNT, OUTPUT_COUNT, MODIFIABLE})
V2_INPUTS = frozenset({PREVIOUS_TXID, PREVIOUS_INDEX, SEQUENCE, NEEDS_TIME, NEEDS_HEIGHT})
V2_OUTPUTS = frozenset({OUT_AMOUNT, OUT_SCRIPT})


@dataclass(frozen=True)
class Grammar:
    """How one kind of map treats each key type. Types that are not listed are kept as they are."""

    bare: bytes = b""
    """Key data is an error."""
    blind: bytes = b""
    """Key data is ignored."""
    keyed: bytes = b""
    """Key data tells entries apart."""
    numbers: bytes = b""
    """The value must hold 32 bits, and the rest of it is dropped."""
    opaque: bytes = b""
    """Bare, but otherwise treated as a type that is not listed."""

    def __add__(self, more: "Grammar") -> "Grammar":
        return Grammar(*map(bytes.__add__, vars(self).values(), vars(more).values()))

    def knows(self, key_type: int) -> bool:
        """Of a type that it knows, a repeated key replaces the earlier one."""
        return key_type in self.bare + self.blind + self.keyed


@dataclass(frozen=True)
class Dialect:
    """The grammars of a PSBT's three kinds of map."""

    globals: Grammar = Grammar()
    inputs: Grammar = Grammar()
    outputs: Grammar = Grammar()

    def __add__(self, more: "Dialect") -> "Dialect":
        return Dialect(*map(Grammar.__add__, vars(self).values(), vars(more).values()))


_VERSION_0 = Dialect(
    Grammar(bare=UNSIGNED_TX, keyed=XPUB),
    Grammar(
        bare=PREVIOUS_TX + WITNESS_UTXO + SIGHASH + IN_REDEEM + IN_WITNESS,
        keyed=PARTIAL_SIG + IN_PATH,
        numbers=SIGHASH,
        opaque=FINAL_SCRIPT + FINAL_WITNESS,
    ),
    Grammar(bare=OUT_REDEEM + OUT_WITNESS, keyed=OUT_PATH + PROPRIETARY),
)
_VERSION_2 = Dialect(
    Grammar(blind=b"".join(V2_GLOBALS) + VERSION, numbers=TX_VERSION + FALLBACK_LOCKTIME + VERSION),
    Grammar(blind=b"".join(V2_INPUTS), numbers=SEQUENCE + NEEDS_TIME + NEEDS_HEIGHT),
    Grammar(blind=b"".join(V2_OUTPUTS)),
)
_PROOFS = Dialect(globals=Grammar(bare=PROOF_MESSAGE))
_TAPROOT = Dialect(
    inputs=Grammar(
        bare=TAP_KEY_SIG + IN_INTERNAL_KEY + TAP_MERKLE_ROOT,
        keyed=TAP_SCRIPT_SIG + TAP_LEAF_SCRIPT + IN_TAP_PATH + IN_MUSIG_TYPES,
    ),
    outputs=Grammar(bare=OUT_INTERNAL_KEY + OUT_TAP_TREE, keyed=OUT_TAP_PATH + OUT_MUSIG_KEYS),
)


@cache
def dialect_of(version_2: bool, proofs: bool, taproot: bool) -> Dialect:
    """The dialect of a firmware that has these extensions."""
    extensions = ((version_2, _VERSION_2), (proofs, _PROOFS), (taproot, _TAPROOT))
    return sum((extension for present, extension in extensions if present), _VERSION_0)


def number(fields: Fields, key: bytes, default: int = 0) -> int:
    """The value of a 32-bit field."""
    if key not in fields:
        return default
    return int.from_bytes(fields[key], "little")


def entries(fields: Fields, key_type: bytes) -> Fields:
    """The entries of one type, by their key data."""
    wanted = key_type[0]
    found = {}
    for key in fields:  # on maps this small, a comprehension takes half as long again
        if key[0] == wanted:
            found[key[1:]] = fields[key]
    return found
