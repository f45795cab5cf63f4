"""The odd PSBTs that scenarios need, made from the fake's ordinary ones."""

from ckbunker_client.verify import read_psbt
from ckbunker_client.verify.fields import REQUIRED_HEIGHT, UNSIGNED_TX
from ckbunker_client.verify.psbt import encode
from fake_bunker import FakeBunker

_UNKNOWN_KEY = b"\xf0"
_FIELD_OVERHEAD = 5


def padded(bunker: FakeBunker, size: int) -> bytes:
    """A payment that an unknown field brings to this many bytes."""
    psbt = read_psbt(bunker.psbt(5_000))
    padding = bytes(size - len(psbt.raw) - _FIELD_OVERHEAD)
    return encode(psbt.globals | {_UNKNOWN_KEY: padding}, psbt.inputs, psbt.outputs)


def with_required_height(bunker: FakeBunker) -> bytes:
    """A version 2 payment whose input requires a lock time."""
    psbt = read_psbt(bunker.psbt(5_000, version=2))
    psbt.inputs[0][REQUIRED_HEIGHT] = (800_000).to_bytes(4, "little")
    return encode(psbt.globals, psbt.inputs, psbt.outputs)


def taproot_and_segwit(bunker: FakeBunker) -> bytes:
    """A payment with one input of each, of which Edge signs only the first rightly."""
    first = read_psbt(bunker.psbt(2_000, wallet="p2tr"))
    second = read_psbt(bunker.psbt(2_000, change=()))
    tx = first.tx._replace(
        inputs=first.tx.inputs + second.tx.inputs, outputs=first.tx.outputs + second.tx.outputs
    )
    return encode(
        {UNSIGNED_TX: tx.encode([b"", b""])},
        first.inputs + second.inputs,
        first.outputs + second.outputs,
    )
