"""The odd PSBTs that scenarios need, made from the fake's ordinary ones."""

from embit.psbt import PSBT

from fake_bunker import FakeBunker

_UNKNOWN_KEY = b"\xf0"
_REQUIRED_HEIGHT_KEY = b"\x12"
_FIELD_OVERHEAD = 5


def padded(bunker: FakeBunker, size: int) -> bytes:
    """A payment that an unknown field brings to this many bytes."""
    psbt = PSBT.parse(bunker.psbt(5_000))
    padding = size - len(psbt.serialize()) - _FIELD_OVERHEAD
    psbt.unknown = {_UNKNOWN_KEY: bytes(padding)}
    return bytes(psbt.serialize())


def with_required_height(bunker: FakeBunker) -> bytes:
    """A version 2 payment whose input requires a lock time."""
    psbt = PSBT.parse(bunker.psbt(5_000, version=2))
    psbt.inputs[0].unknown = {_REQUIRED_HEIGHT_KEY: (800_000).to_bytes(4, "little")}
    return bytes(psbt.serialize())


def taproot_then_segwit(bunker: FakeBunker) -> bytes:
    """A payment with one input of each, of which Edge signs only the first rightly."""
    return _with_segwit_input(PSBT.parse(bunker.psbt(2_000, wallet="p2tr")), bunker)


def legacy_then_segwit(bunker: FakeBunker) -> bytes:
    """A payment with one input of each, of which the Mk3 signs only the second rightly."""
    psbt = PSBT.parse(bunker.psbt(2_000, wallet="p2pkh"))
    psbt.inputs[0].witness_utxo = psbt.inputs[0].utxo
    return _with_segwit_input(psbt, bunker)


def _with_segwit_input(psbt: PSBT, bunker: FakeBunker) -> bytes:
    second = PSBT.parse(bunker.psbt(2_000, change=()))
    psbt.inputs += second.inputs
    psbt.outputs += second.outputs
    return bytes(psbt.serialize())
