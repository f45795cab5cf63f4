"""CKBunker's limit on the size of a PSBT, and what would bring one under it."""

from bisect import bisect_right

from ..causes import Cause
from ..errors import BunkerError
from . import fields as keys
from .fields import Fields
from .locks import segwit_script_sig
from .psbt import Psbt, encode
from .transaction import compact_size

MAX_PSBT_BYTES = 14_916
"""The most that fits, as base64, into CKBunker's frame of 19,999 characters."""


def too_big(psbt: Psbt) -> BunkerError:
    """The error for a PSBT past the limit, with each way to make it fit and the size that gives."""
    remedies = []
    lean = _with_witness_utxos_alone(psbt)
    if lean != psbt.inputs:
        remedies.append(_remedy(psbt, lean, "witness UTXOs alone"))
    remedies.append(_remedy(psbt, psbt.inputs, ""))
    advice = ", or ".join(filter(None, remedies))
    if not advice:
        advice = "only with fewer outputs or fewer fields: it is too big even with one input"
    return BunkerError(
        Cause.TOO_BIG,
        f"the PSBT is {len(psbt.raw):,} bytes, and CKBunker's 20,000-character frame holds "
        f"{MAX_PSBT_BYTES:,}; it would fit {advice}",
    )


def _remedy(psbt: Psbt, inputs: list[Fields], change: str) -> str | None:
    """How many of these inputs fit, in words. None if not even the first does."""
    counts = range(1, len(inputs) + 1)
    most = bisect_right(counts, MAX_PSBT_BYTES, key=lambda count: _size(psbt, inputs[:count]))
    if not most:
        return None
    changes = [change]
    if most < len(inputs):
        changes.append(f"fewer inputs, the first {most} of {len(inputs)}")
    return f"with {' and '.join(filter(None, changes))} ({_size(psbt, inputs[:most]):,} bytes)"


def _size(psbt: Psbt, inputs: list[Fields]) -> int:
    """Of the PSBT with only its first inputs, which have these fields."""
    count = len(inputs)
    if keys.UNSIGNED_TX in psbt.globals:
        shorter = psbt.tx._replace(inputs=psbt.tx.inputs[:count])
        changed = {keys.UNSIGNED_TX: shorter.encode([b""] * count)}
    else:
        changed = {keys.INPUT_COUNT: compact_size(count)}
    return len(encode(psbt.globals | changed, inputs, psbt.outputs))


def _with_witness_utxos_alone(psbt: Psbt) -> list[Fields]:
    """The inputs, without the previous transactions that only legacy coins need."""
    inputs = []
    for fields, coin in zip(psbt.inputs, psbt.coins, strict=True):
        lean = dict(fields)
        if coin and segwit_script_sig(fields, coin) is not None:
            lean.pop(keys.PREVIOUS_TX, None)
            lean[keys.WITNESS_UTXO] = coin.encode()
        inputs.append(lean)
    return inputs
