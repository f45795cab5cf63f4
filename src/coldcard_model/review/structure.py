"""Checks of a PSBT's shape, which look at no key or amount."""

from collections.abc import Container
from typing import NamedTuple

from ..bitcoin.chain import OP_RETURN
from ..bitcoin.psbt_fields import (
    IN_INTERNAL_KEY,
    IN_MUSIG_TYPES,
    OUT_INTERNAL_KEY,
    PARTIAL_SIG,
    PROOF_MESSAGE,
    TAP_KEY_SIG,
    TAP_LEAF_SCRIPT,
    TAP_SCRIPT_SIG,
    Fields,
)
from ..bitcoin.transaction import FINAL_SEQUENCE, TxOut, require
from ..errors import NotModelled
from ..firmware.psbt_problems import PsbtProblem, PsbtWarning
from .findings import Review

_PROOF_OUTPUTS = [TxOut(0, OP_RETURN)]
_ANY_SIZE = 1 << 32


class _Sizes(NamedTuple):
    name: str
    key_data: Container[int]
    value: Container[int]


_INPUT_SIZES = {
    PARTIAL_SIG[0]: _Sizes("signature", (33,), range(74)),
    TAP_KEY_SIG[0]: _Sizes("Taproot signature", (0,), (64, 65)),
    TAP_SCRIPT_SIG[0]: _Sizes("Taproot script signature", (64,), (64, 65)),
    TAP_LEAF_SCRIPT[0]: _Sizes("Taproot leaf", range(33, _ANY_SIZE, 32), range(1, _ANY_SIZE)),
    IN_INTERNAL_KEY[0]: _Sizes("Taproot internal key", (0,), (32,)),
}
_OUTPUT_SIZES = {OUT_INTERNAL_KEY[0]: _INPUT_SIZES[IN_INTERNAL_KEY[0]]}


def check_proof_of_reserves(found: Review) -> None:
    """A lone empty OP_RETURN marks a BIP-322 proof, and only a proof may have version 0."""
    if found.psbt.tx.outputs == _PROOF_OUTPUTS:
        if found.firmware.psbt.reads_proof_message:
            message = found.psbt.globals.get(PROOF_MESSAGE)
            require(message, "a lone empty OP_RETURN needs a BIP-322 message")
        raise NotModelled("BIP-322 messages and proofs of reserves")
    require(found.psbt.tx.version != 0, "transaction version 0")


def require_outputs(found: Review) -> None:
    """A transaction pays to something."""
    require(found.psbt.outputs, "there are no outputs")


def refuse_repeated_keys(found: Review) -> None:
    """Name the first map in which the reader saw a key twice."""
    if places := found.psbt.repeated_in:
        raise found.firmware.error(PsbtProblem.REPEATED_KEY, place=places[0])


def check_field_sizes(found: Review) -> None:
    """Signatures and Taproot fields have fixed sizes."""
    for fields in found.psbt.inputs:
        _check_sizes(fields, _INPUT_SIZES)
        if any(key[0] in IN_MUSIG_TYPES for key in fields):
            raise NotModelled("MuSig2")
    for fields in found.psbt.outputs:
        _check_sizes(fields, _OUTPUT_SIZES)


def check_locktime(found: Review) -> None:
    """A lock time needs an input whose sequence is not final."""
    tx = found.psbt.tx
    if tx.locktime and all(txin.sequence == FINAL_SEQUENCE for txin in tx.inputs):
        found.warn(PsbtWarning.IDLE_LOCKTIME)


def _check_sizes(fields: Fields, table: dict[int, _Sizes]) -> None:
    for key, value in fields.items():
        if sizes := table.get(key[0]):
            fits = len(key) - 1 in sizes.key_data and len(value) in sizes.value
            require(fits, f"a {sizes.name} has the wrong size")
