"""What kind of coin an input spends, and which of our keys are to sign it."""

from ..bitcoin.chain import KEY_FORMS, WITNESS_FORMS, Form, classify, locking_script
from ..bitcoin.multisig import ScriptMismatch, Wallet, is_multisig, quorum
from ..bitcoin.psbt_fields import (
    IN_REDEEM,
    IN_TAP_PATH,
    IN_WITNESS,
    SIGHASH,
    TAP_MERKLE_ROOT,
    WITNESS_UTXO,
    number,
)
from ..bitcoin.sighash import SIGHASH_ALL, SIGHASH_DEFAULT
from ..bitcoin.transaction import Malformed, require
from ..errors import NotModelled
from ..firmware.psbt_problems import PsbtProblem, ScriptProblem
from .findings import Input, Review


def find_signers(found: Review, index: int, each: Input, script: bytes) -> None:
    """Fill in what the device learns of an input from its coin's script."""
    traits = found.firmware.psbt
    keys = each.origins if traits.examines_foreign_inputs else each.own_keys
    wanted = bool(keys) and not each.complete
    if wanted or traits.matches_by_descriptor:
        each.form = classify(script)
        each.segwit = each.form in WITNESS_FORMS
        require(script or traits.takes_empty_scripts, "a coin has no script")
    if traits.witness_utxo_means_segwit and WITNESS_UTXO in each.fields:
        each.segwit = True
    if traits.spends_taproot and number(each.fields, SIGHASH, SIGHASH_ALL) == SIGHASH_DEFAULT:
        require(each.form is Form.P2TR, "SIGHASH_DEFAULT is only for Taproot")
    if not wanted:
        return
    if each.form in KEY_FORMS:
        _claim_single_key(found, each, _paying_key(found, index, each, script))
    elif each.form in (Form.P2SH, Form.P2WSH):
        _claim_script(found, index, each, script)
    elif each.form is Form.P2TR and traits.spends_taproot:
        _claim_single_key(found, each, _internal_key(each, script))
    else:
        _reject_unusual(found, each.form, script)


def taproot_script(internal_key: bytes) -> bytes:
    """The BIP-86 output script of a key that a PSBT states. Raises Malformed."""
    require(len(internal_key) == 32, "a Taproot script has the key path of another kind of script")
    try:
        return locking_script(Form.P2TR, internal_key)
    except ValueError:
        raise Malformed("a Taproot key is not on the curve") from None


def _reject_unusual(found: Review, form: Form, script: bytes) -> None:
    firmware = found.firmware
    name = "Taproot" if form is Form.P2TR else "of an unknown kind"
    require(firmware.psbt.knows_unusual_scripts, f"an input is {name}, which it cannot spend")
    if form is Form.P2TR:
        raise firmware.error(PsbtProblem.TAPROOT_INPUT)
    if form is Form.UNKNOWN:
        raise firmware.error(PsbtProblem.UNKNOWN_INPUT_SCRIPT, script=script.hex())


def _paying_key(found: Review, index: int, each: Input, script: bytes) -> bytes:
    bare = each.form is Form.P2PK
    if not bare or found.firmware.psbt.spends_p2pk:
        for pubkey in each.origins:
            if locking_script(each.form, pubkey) == script:
                return pubkey
    problem = PsbtProblem.WRONG_PUBKEY if bare else PsbtProblem.WRONG_KEY_HASH
    raise found.firmware.error(problem, index=index)


def _internal_key(each: Input, script: bytes) -> bytes:
    if len(each.origins) > 1:
        raise NotModelled("Taproot script paths")
    [pubkey] = each.origins
    require(TAP_MERKLE_ROOT not in each.fields, "a Taproot input of one key has a script tree")
    require(taproot_script(pubkey)[2:] == script[2:], "a Taproot key is not that of its coin")
    require(each.fields[IN_TAP_PATH + pubkey][0] == 0, "a Taproot internal key is in a leaf")
    return pubkey


def _claim_single_key(found: Review, each: Input, pubkey: bytes) -> None:
    traits = found.firmware.psbt
    if traits.matches_by_descriptor:
        require(each.own_keys[0] == pubkey, "the key of a coin is listed as another's")
        if found.wallet is None:
            found.single_key = True
            each.signing_keys = each.own_keys
    elif traits.examines_foreign_inputs and pubkey not in each.own_keys:
        each.signing_keys = []
    else:
        each.signing_keys = [pubkey]


def _claim_script(found: Review, index: int, each: Input, script: bytes) -> None:
    firmware = found.firmware
    each.inner_script = each.fields.get(IN_WITNESS) or each.fields.get(IN_REDEEM, b"")
    if not each.inner_script:
        raise firmware.error(PsbtProblem.MISSING_INPUT_SCRIPT, index=index)
    if each.form is Form.P2SH and classify(each.inner_script) is Form.P2WPKH:
        _claim_wrapped_key(found, each, script)
        return
    each.multisig = True
    if each.form is Form.P2SH and IN_WITNESS in each.fields:
        each.form = Form.P2SH_P2WSH
        each.segwit = True
    try:
        if firmware.psbt.matches_by_descriptor:
            _claim_by_descriptor(found, index, each, script)
        else:
            _claim_by_script(found, each, script)
            if not each.complete:
                _require_witness_script(found, index, each)
    except ScriptMismatch as mismatch:
        reason = mismatch.worded(firmware)
        raise firmware.error(PsbtProblem.MULTISIG_MISMATCH, index=index, reason=reason) from None


def _claim_wrapped_key(found: Review, each: Input, script: bytes) -> None:
    traits = found.firmware.psbt
    pubkey = next(iter(each.own_keys or each.origins))
    if len(each.origins) > 1 and traits.matches_by_descriptor:
        return
    one_key = len(each.origins) == 1
    require(one_key or traits.tells_multisig_by_key_count, "a P2SH-P2WPKH input has several keys")
    # Only a firmware that derives the script notices another key, and then signs as for plain P2SH.
    if not traits.matches_by_descriptor or locking_script(Form.P2SH_P2WPKH, pubkey) == script:
        each.form = Form.P2SH_P2WPKH
        each.segwit = True
    _claim_single_key(found, each, pubkey)


def _claim_by_script(found: Review, each: Input, script: bytes) -> None:
    """The PSBT states the script, and each key in it is checked against the wallet."""
    traits = found.firmware.psbt
    unsigned = _unsigned_keys(each)
    if not unsigned and traits.warns_when_already_signed:
        return
    require(is_multisig(each.inner_script), "a script is not multisig")
    if traits.complete_at_threshold and len(each.signatures) >= quorum(each.inner_script)[0]:
        each.complete = True
        return
    wallet = _wallet_of(found, each)
    if wallet is None:
        require(found.wallet is None, "the inputs are of two multisig wallets")
        raise found.firmware.error(PsbtProblem.UNKNOWN_MULTISIG)
    found.wallet = wallet
    wallet.check_script(each.inner_script, each.origins)
    if traits.binds_script_type and locking_script(each.form, each.inner_script) != script:
        raise ScriptMismatch(ScriptProblem.OTHER_ADDRESS)
    each.signing_keys = unsigned


def _claim_by_descriptor(found: Review, index: int, each: Input, script: bytes) -> None:
    """The wallet derives the script. An input of any other wallet is left unsigned."""
    if found.single_key:
        return
    stated = each.form is not Form.P2SH_P2WSH or IN_REDEEM in each.fields
    require(stated, "a P2SH-P2WSH input has no redeem script")
    _require_witness_script(found, index, each)
    if not is_multisig(each.inner_script):
        raise NotModelled("miniscript inputs, only multi() and sortedmulti()")
    unsigned = _unsigned_keys(each)
    wallet = found.wallet or _wallet_of(found, each)
    if unsigned and wallet and wallet.covers(each.origins.values()):
        found.wallet = wallet
        wallet.check_address(script, each.origins)
        each.signing_keys = unsigned


def _wallet_of(found: Review, each: Input) -> Wallet | None:
    """Once an input has chosen a wallet, the others must be of the same."""
    form = each.form if found.firmware.psbt.binds_script_type else None
    for wallet in [found.wallet] if found.wallet else found.enrolled:
        if wallet.fits(each.inner_script, each.origins.values(), form):
            return wallet
    return None


def _unsigned_keys(each: Input) -> list[bytes]:
    return [pubkey for pubkey in each.own_keys if pubkey not in each.signatures]


def _require_witness_script(found: Review, index: int, each: Input) -> None:
    if each.segwit and IN_WITNESS not in each.fields:
        raise found.firmware.error(PsbtProblem.MISSING_WITNESS_SCRIPT, index=index)
