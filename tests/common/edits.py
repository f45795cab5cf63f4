"""Changing a PSBT field by field."""

from coldcard_model.bitcoin import psbt as container
from coldcard_model.bitcoin.psbt_fields import UNSIGNED_TX


def edited(raw, change):
    """`change` is given the parsed PSBT. A change to its `tx` is written back for version 0."""
    psbt = container.parse(raw)
    change(psbt)
    if not psbt.is_v2:
        psbt.globals[UNSIGNED_TX] = psbt.tx.encode()
    return container.encode(psbt.globals, psbt.inputs, psbt.outputs)


def with_input_field(raw, key, value, index=0):
    return edited(raw, lambda psbt: psbt.inputs[index].update({key: value}))


def with_sequences(raw, *sequences, locktime=0):
    def change(psbt):
        psbt.tx.inputs[:] = [
            txin._replace(sequence=n) for txin, n in zip(psbt.tx.inputs, sequences, strict=True)
        ]
        psbt.tx.locktime = locktime

    return edited(raw, change)
