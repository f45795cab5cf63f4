"""Which inputs are ours, what they are worth, and which key signs each."""

from collections.abc import Sequence

from ..bitcoin import psbt as container
from ..bitcoin.chain import WITNESS_FORMS, Form, classify, locking_script, p2pkh_script
from ..bitcoin.multisig import ScriptMismatch, Wallet, is_multisig, quorum
from ..bitcoin.psbt import IN_REDEEM, IN_WITNESS, PREVIOUS_TX, WITNESS_UTXO
from ..bitcoin.transaction import Reader, TxOut, read_body, txid_of
from ..errors import DeviceError, require
from ..firmware.micropython import table_order
from .findings import Input, Review
from .history import AmountHistory

_NOT_OURS = "None of the keys involved in this transaction belong to this Coldcard"
_DUPLICATES_TRACKED = 100


def read_inputs(found: Review) -> None:
    for fields, txin in zip(found.psbt.inputs, found.psbt.tx.inputs, strict=True):
        require(len(fields.get(IN_WITNESS, bytes(30))) >= 30, "a witness script is too short")
        require(len(fields.get(IN_REDEEM, bytes(22))) >= 22, "a redeem script is too short")
        origins, ours = found.read_origins(fields, container.IN_PATH)
        if PREVIOUS_TX in fields:
            require(
                txid_of(fields[PREVIOUS_TX]) == txin.outpoint[:32],
                "a previous transaction has the wrong id",
            )
        signatures = container.entries(fields, container.PARTIAL_SIG)
        found.inputs.append(
            Input(fields, txin, origins, ours, signatures, len(signatures) >= max(len(origins), 1))
        )


def resolve_inputs(found: Review, wallets: Sequence[Wallet], history: AmountHistory) -> None:
    _require_our_fingerprint(found)
    outpoints: set[bytes] = set()
    unknown, unverified, total = [], [], 0
    for index, each in enumerate(found.inputs):
        if each.txin.outpoint in outpoints:
            raise DeviceError("Duplicate inputs")
        if index < _DUPLICATES_TRACKED:
            outpoints.add(each.txin.outpoint)
        to_sign = each.ours and not each.complete
        each.spent = spent = spent_output(each.fields, each.txin.outpoint)
        if spent is None:
            if to_sign:
                raise DeviceError("Missing own UTXO(s). Cannot determine value being signed")
            unknown.append(index)
            continue
        require(spent.sats >= 0, "an input is negative")
        total += spent.sats
        if PREVIOUS_TX not in each.fields and not _provably_segwit(
            spent.script, each.fields.get(IN_REDEEM, b"")
        ):
            unverified.append(index)
        if to_sign:
            _find_signing_keys(found, index, spent.script, wallets)
        if each.segwit:
            history.check(index, each.txin.outpoint, spent.sats, found.chain)
        elif each.signing_keys and PREVIOUS_TX not in each.fields:
            raise DeviceError(f"Legacy input #{index} requires non-witness UTXO")
    if not unknown and not unverified:
        require(total > 0, "the inputs are worth nothing")
        found.sats_in = total

    presigned = [index for index, each in enumerate(found.inputs) if each.complete and each.spent]
    keyless = [
        index
        for index, each in enumerate(found.inputs)
        if each.signing_keys is None and not each.complete
    ]
    if len(presigned) == len(found.inputs):
        raise DeviceError("Transaction looks completely signed already?")
    if len(keyless) == len(found.inputs):
        raise DeviceError(_NOT_OURS)
    for indexes, label, text in (
        (unknown, "Unable to calculate fee", "Some input(s) haven't provided UTXO(s)"),
        (
            unverified,
            "Unable to calculate fee",
            "Some input(s) provided unverified witness UTXO(s)",
        ),
        (
            keyless,
            "Limited Signing",
            "We are not signing these inputs, because we do not know the key",
        ),
        (
            presigned,
            "Partly Signed Already",
            "Some input(s) provided were already completely signed by other parties",
        ),
    ):
        if indexes:
            found.warn(label, f"{text}: {', '.join(map(str, indexes))}")


def spent_output(fields: container.Fields, outpoint: bytes) -> TxOut | None:
    if PREVIOUS_TX in fields:
        outputs, index = read_body(fields[PREVIOUS_TX])[1], int.from_bytes(outpoint[32:], "little")
        require(index < len(outputs), "a previous transaction lacks the output that is spent")
        return outputs[index]
    return TxOut.read(Reader(fields[WITNESS_UTXO])) if WITNESS_UTXO in fields else None


def _require_our_fingerprint(found: Review) -> None:
    if any(each.ours for each in found.inputs):
        return
    seen = [
        int.from_bytes(origin.fingerprint, "little")
        for each in found.inputs
        for origin in each.origins.values()
    ]
    if not seen:
        raise DeviceError("PSBT does not contain any key path information.")
    others = ", ".join(number.to_bytes(4, "little").hex().upper() for number in table_order(seen))
    raise DeviceError(f"{_NOT_OURS} (need {found.fingerprint.hex().upper()}, found {others})")


def _provably_segwit(script: bytes, redeem: bytes) -> bool:
    if classify(script) in WITNESS_FORMS:
        return True
    return classify(redeem) in (Form.P2WPKH, Form.P2WSH) and script == locking_script(
        Form.P2SH, redeem
    )


def _find_signing_keys(found: Review, index: int, script: bytes, wallets: Sequence[Wallet]) -> None:
    each, form = found.inputs[index], classify(script)
    if form is Form.OP_RETURN:
        return
    if form is Form.P2TR:
        raise DeviceError("Install EDGE firmware to spend taproot.")
    if form is Form.UNKNOWN:
        raise DeviceError(f"Unhandled scriptPubKey: {script.hex()}")
    if form in (Form.P2PK, Form.P2PKH, Form.P2WPKH):
        each.form, each.script = form, p2pkh_script(script[2:]) if form is Form.P2WPKH else script
        each.signing_keys = [
            pubkey for pubkey in each.origins if locking_script(form, pubkey) == script
        ]
        if not each.signing_keys:
            raise DeviceError(
                f"Input #{index}: pubkey {'' if form is Form.P2PK else 'vs. address '}wrong"
            )
        return
    inner = each.fields.get(IN_WITNESS) or each.fields.get(IN_REDEEM)
    if not inner:
        raise DeviceError(f"Missing redeem/witness script for input #{index}")
    if form is Form.P2SH and classify(inner) is Form.P2WPKH:
        require(len(each.origins) == 1, "a P2SH-P2WPKH input has several keys")
        each.form, each.script, each.signing_keys = (
            Form.P2SH_P2WPKH,
            p2pkh_script(inner[2:]),
            list(each.origins),
        )
        return
    each.form, each.script = (
        Form.P2SH_P2WSH if form is Form.P2SH and IN_WITNESS in each.fields else form,
        inner,
    )
    require(is_multisig(inner), "a script is not multisig")
    if len(each.signatures) >= quorum(inner)[0]:
        each.complete = True
        return
    _match_wallet(found, index, script, wallets)
    each.signing_keys = [
        pubkey
        for pubkey, origin in each.origins.items()
        if origin.fingerprint == found.fingerprint and pubkey not in each.signatures
    ]


def _match_wallet(found: Review, index: int, script: bytes, wallets: Sequence[Wallet]) -> None:
    each = found.inputs[index]
    candidates = [found.wallet] if found.wallet else wallets
    wallet = next(
        (one for one in candidates if one.fits(each.script, each.form, each.origins.values())), None
    )
    if wallet is None:
        require(found.wallet is None, "the inputs are of two multisig wallets")
        raise DeviceError("Unknown multisig wallet")
    found.wallet = wallet
    try:
        wallet.check_script(each.script, each.origins)
        if locking_script(each.form, each.script) != script:
            raise ScriptMismatch("spk mismatch")
    except ScriptMismatch as error:
        raise DeviceError(f"Input #{index}: {error}") from None
    if each.segwit and IN_WITNESS not in each.fields:
        raise DeviceError(f"Need witness script for input #{index}")
