"""What the inputs are worth, and how far each has been signed."""

from ..bitcoin.chain import WITNESS_FORMS, Form, classify, locking_script, short_coins
from ..bitcoin.descriptors import Address
from ..bitcoin.psbt import parse
from ..bitcoin.psbt_fields import (
    IN_PATH,
    IN_REDEEM,
    IN_TAP_PATH,
    IN_WITNESS,
    PARTIAL_SIG,
    PREVIOUS_TX,
    TAP_KEY_SIG,
    WITNESS_UTXO,
    Fields,
    entries,
)
from ..bitcoin.transaction import Malformed, TxOut, read_body, read_output, require, txid_of
from ..firmware import Firmware
from ..firmware.psbt_problems import PsbtProblem, PsbtWarning
from ..firmware.psbt_traits import PsbtTraits
from .findings import Input, Review
from .key_paths import own_keys, read_origins, stated_origins
from .signers import find_signers

_SHORTEST_SCRIPTS = {IN_WITNESS: 30, IN_REDEEM: 22}
_DUPLICATES_TRACKED = 100


def read_inputs(found: Review) -> None:
    """Read each input's keys and signatures, and hold its previous transaction to its id."""
    taproot = found.firmware.psbt.spends_taproot
    for fields, txin in zip(found.psbt.inputs, found.psbt.tx.inputs, strict=True):
        for key, shortest in _SHORTEST_SCRIPTS.items():
            if key in fields:
                require(len(fields[key]) >= shortest, "an input's script is too short")
        origins = read_origins(found, fields, IN_PATH, IN_TAP_PATH)
        if PREVIOUS_TX in fields:
            right_id = txid_of(fields[PREVIOUS_TX]) == txin.outpoint[:32]
            require(right_id, "a previous transaction has the wrong id")
        signatures = entries(fields, PARTIAL_SIG)
        complete = bool(signatures) and len(signatures) >= len(origins)
        if taproot:
            require(not signatures or entries(fields, IN_PATH), "a signed input has no key path")
            complete = complete or TAP_KEY_SIG in fields
        ours = own_keys(found, origins)
        found.inputs.append(Input(fields, txin, origins, ours, signatures, complete))


def value_coins(found: Review) -> None:
    """Find each input's coin and signer, and add up the coins if they can all be trusted."""
    traits = found.firmware.psbt
    outpoints: set[bytes] = set()
    unknown = []
    unverified = []
    for index, each in enumerate(found.inputs):
        if traits.refuses_duplicate_inputs and each.txin.outpoint in outpoints:
            raise found.firmware.error(PsbtProblem.DUPLICATE_INPUT)
        if index < _DUPLICATES_TRACKED:
            outpoints.add(each.txin.outpoint)
        each.spent = spent_output(each.fields, each.txin.outpoint, traits)
        if each.spent is None:
            if each.ours and not each.complete:
                raise found.firmware.error(PsbtProblem.MISSING_UTXO)
            unknown.append(index)
            continue
        _examine(found, index, each, each.spent)
        if traits.legacy_needs_previous_tx and not _amount_is_proved(each.fields, each.spent):
            unverified.append(index)
    _warn_of(found, PsbtWarning.UNKNOWN_COINS, unknown)
    _warn_of(found, PsbtWarning.UNVERIFIED_COINS, unverified)
    if not unknown and not unverified:
        found.sats_in = sum(each.spent.sats for each in found.inputs if each.spent)
        require(found.sats_in, "the inputs are worth nothing")


def require_every_coin(found: Review) -> None:
    """Some firmwares sign nothing unless they know the fee."""
    if found.sats_in is None:
        raise found.firmware.error(PsbtProblem.MISSING_UTXO)


def check_signing_state(found: Review) -> None:
    """Warn of the inputs that this device will not sign."""
    traits = found.firmware.psbt
    signed = []
    foreign = []
    for index, each in enumerate(found.inputs):
        if each.passed_over:
            foreign.append(index)
        elif each.complete and (each.spent or traits.examines_foreign_inputs):
            signed.append(index)
    if len(signed) == len(found.inputs):
        raise found.firmware.error(PsbtProblem.ALREADY_SIGNED)
    if len(foreign) == len(found.inputs) and traits.needs_an_input_to_sign:
        raise found.firmware.error(PsbtProblem.NOTHING_TO_SIGN)
    _warn_of(found, PsbtWarning.FOREIGN_INPUTS, foreign)
    _warn_of(found, PsbtWarning.SIGNED_INPUTS, signed)


def spent_output(fields: Fields, outpoint: bytes, traits: PsbtTraits) -> TxOut | None:
    """The coin that an input spends, from the record that a firmware prefers. Raises Malformed."""
    prefers_previous_tx = traits.legacy_needs_previous_tx and PREVIOUS_TX in fields
    if WITNESS_UTXO in fields and not prefers_previous_tx:
        return read_output(fields[WITNESS_UTXO])[0]
    if PREVIOUS_TX not in fields:
        return None
    outputs = read_body(fields[PREVIOUS_TX])[1]
    index = int.from_bytes(outpoint[32:], "little")
    require(index < len(outputs), "a previous transaction lacks the output that is spent")
    return outputs[index]


def input_addresses(raw: bytes, firmware: Firmware) -> list[Address]:
    """The addresses of those inputs of a PSBT that give their coin. Raises DeviceError."""
    psbt = parse(raw, firmware)
    addresses = []
    try:
        for fields, txin in zip(psbt.inputs, psbt.tx.inputs, strict=True):
            if coin := spent_output(fields, txin.outpoint, firmware.psbt):
                scripts = (fields.get(IN_REDEEM, b""), fields.get(IN_WITNESS, b""))
                origins = stated_origins(fields, IN_PATH, IN_TAP_PATH, firmware.psbt)
                addresses.append(Address(coin.script, *scripts, origins))
    except Malformed as error:
        raise firmware.error(PsbtProblem.INVALID, detail=str(error)) from None
    return addresses


def _examine(found: Review, index: int, each: Input, coin: TxOut) -> None:
    firmware = found.firmware
    traits = firmware.psbt
    require(coin.sats >= 0, "an input is negative")
    require(coin.sats or traits.spends_empty_coins, "an input is worth nothing")
    find_signers(found, index, each, coin.script)
    if not each.segwit:
        if each.signing_keys and traits.legacy_needs_previous_tx and PREVIOUS_TX not in each.fields:
            raise firmware.error(PsbtProblem.MISSING_PREVIOUS_TX, index=index)
    elif each.signing_keys or not traits.matches_by_descriptor:
        known = found.history.remember(each.txin.outpoint, coin.sats)
        if known != coin.sats:
            amounts = {"known": short_coins(known), "claimed": short_coins(coin.sats)}
            problem = PsbtProblem.AMOUNT_CHANGED
            raise firmware.error(problem, index=index, chain=found.chain, **amounts)


def _amount_is_proved(fields: Fields, coin: TxOut) -> bool:
    """By the previous transaction, or by a segwit signature, which covers the amount."""
    if PREVIOUS_TX in fields or classify(coin.script) in WITNESS_FORMS:
        return True
    redeem_script = fields.get(IN_REDEEM, b"")
    wraps_segwit = classify(redeem_script) in (Form.P2WPKH, Form.P2WSH)
    return wraps_segwit and coin.script == locking_script(Form.P2SH, redeem_script)


def _warn_of(found: Review, warning: PsbtWarning, indexes: list[int]) -> None:
    if indexes:
        found.warn(warning, inputs=", ".join(map(str, indexes)))
