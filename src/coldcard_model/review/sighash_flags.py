"""Whether the sighash flags that a PSBT asks for are known, and safe."""

from collections.abc import Iterable

from ..bitcoin.psbt_fields import SIGHASH, Fields, number
from ..bitcoin.sighash import (
    SIGHASH_ALL,
    SIGHASH_DEFAULT,
    SIGHASH_NONE,
    SIGHASH_SINGLE,
    outputs_flag,
)
from ..firmware.psbt_problems import PsbtProblem, PsbtWarning
from .findings import Review


def require_every_flag_known(found: Review) -> None:
    """On any input, ours or not."""
    _require_known(found, _flags(found.psbt.inputs))


def require_own_flags_known(found: Review) -> None:
    """On the inputs that claim a key of ours."""
    _require_known(found, _own_flags(found))


def check_risks(found: Review) -> None:
    """Any flag but ALL lets someone change the transaction after it is signed."""
    unusual = set(_own_flags(found)) - {SIGHASH_ALL, SIGHASH_DEFAULT}
    if not unusual:
        return
    firmware = found.firmware
    signed_outputs = set(map(outputs_flag, unusual))
    if found.consolidation:
        raise firmware.error(PsbtProblem.CONSOLIDATION_SIGHASH)
    if SIGHASH_NONE in signed_outputs:
        raise firmware.error(PsbtProblem.SIGHASH_NONE)
    if SIGHASH_SINGLE in signed_outputs and firmware.psbt.refuses_sighash_single:
        raise firmware.error(PsbtProblem.SIGHASH_SINGLE)
    found.warn(PsbtWarning.UNUSUAL_SIGHASH)


def _own_flags(found: Review) -> list[int]:
    inputs = [each for each in found.inputs if SIGHASH in each.fields and each.ours]
    if found.firmware.psbt.matches_by_descriptor:  # it forgets the inputs that it will not sign
        inputs = [each for each in inputs if each.signing_keys]
    return _flags(each.fields for each in inputs)


def _flags(inputs: Iterable[Fields]) -> list[int]:
    return [number(fields, SIGHASH) for fields in inputs if SIGHASH in fields]


def _require_known(found: Review, flags: list[int]) -> None:
    for flag in flags:
        if flag not in found.firmware.psbt.sighash_flags:
            raise found.firmware.error(PsbtProblem.UNKNOWN_SIGHASH, flag=flag)
