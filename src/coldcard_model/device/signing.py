"""Signing an approved PSBT, and handing it back as a PSBT or as a final transaction."""

from itertools import count
from random import Random

from ..bitcoin import curve
from ..bitcoin.chain import Form, p2pkh_script
from ..bitcoin.keys import Keyring, PrivateKey
from ..bitcoin.psbt import encode
from ..bitcoin.psbt_fields import (
    IN_INTERNAL_KEY,
    MODIFIABLE,
    PARTIAL_SIG,
    SIGHASH,
    TAP_KEY_SIG,
    number,
)
from ..bitcoin.sighash import (
    ANYONECANPAY,
    SIGHASH_ALL,
    SIGHASH_DEFAULT,
    SIGHASH_SINGLE,
    Sighashes,
    outputs_flag,
)
from ..bitcoin.transaction import Malformed, require, uint32
from ..firmware.psbt_problems import SigningProblem
from ..review.findings import Input, Review
from .finalizing import final_transaction

_INPUTS_MODIFIABLE = 0b001
_OUTPUTS_MODIFIABLE = 0b010
_HAS_SIGHASH_SINGLE = 0b100
_SHORT_SIGNATURE = 70
_ATTEMPTS_FOR_SHORT = 10


def sign(found: Review, keys: Keyring, *, finalize: bool, random: Random) -> bytes:
    """The signed PSBT, or the final transaction. `random` makes Schnorr signatures differ.

    Raises DeviceError with a `SigningProblem`. By then the approval has spent the budget.
    """
    _check_change_keys(found, keys)
    try:
        _sign_inputs(found, _Signer(found, keys, random))
    except Malformed as error:
        raise found.firmware.error(SigningProblem.CANNOT_SIGN, detail=str(error)) from None
    if not finalize:
        return encode(found.psbt.globals, found.psbt.inputs, found.psbt.outputs)
    try:
        return final_transaction(found)
    except Malformed as error:
        raise found.firmware.error(SigningProblem.CANNOT_FINALIZE, detail=str(error)) from None


def _sign_inputs(found: Review, signer: "_Signer") -> None:
    for index, each in enumerate(found.inputs):
        if each.signing_keys:
            signer.sign_input(index, each, each.signing_keys)
        # Having begun on another's key, a firmware leaves the default flag behind.
        abandoned = each.signing_keys == [] and not each.multisig
        if abandoned or found.firmware.psbt.states_sighash_all:
            each.fields.setdefault(SIGHASH, uint32(SIGHASH_ALL))


def _check_change_keys(found: Review, keys: Keyring) -> None:
    for index, output in enumerate(found.outputs):
        if not output.change:
            continue
        if not any(keys.key(output.origins[key].path).matches(key) for key in output.own_keys):
            raise found.firmware.error(SigningProblem.FALSE_CHANGE_PATH, index=index)


class _Signer:
    """Adds signatures to the maps of one PSBT. Its methods raise Malformed."""

    def __init__(self, found: Review, keys: Keyring, random: Random) -> None:
        self._psbt = found.psbt
        self._traits = found.firmware.psbt
        self._keys = keys
        self._random = random
        coins = [each.spent for each in found.inputs]
        self._sighashes = Sighashes(found.psbt.tx, coins, self._traits.mixes_up_digests)

    def sign_input(self, index: int, each: Input, pubkeys: list[bytes]) -> None:
        if self._traits.tells_multisig_by_key_count:
            several = len(each.origins) > 1
            counted_right = each.multisig == several or not each.inner_script
            require(
                counted_right, "this firmware tells multisig from P2SH-P2WPKH by the number of keys"
            )
        require(each.multisig or len(pubkeys) == 1, "a single-key input has several keys of ours")
        taproot = each.form is Form.P2TR
        default = SIGHASH_DEFAULT if taproot else SIGHASH_ALL
        flag = number(each.fields, SIGHASH, default)
        for pubkey in pubkeys:
            key = self._keys.key(each.origins[pubkey].path)
            if not key.matches(pubkey):
                require(each.multisig, f"input {index} has a path that leads to another key")
            elif taproot:
                self._add_schnorr(index, each, key, flag)
            else:
                self._add_ecdsa(index, each, key, pubkey, flag)
        if flag == default:
            each.fields.pop(SIGHASH, None)
        if self._psbt.is_v2:
            self._freeze(flag)

    def _add_schnorr(self, index: int, each: Input, key: PrivateKey, flag: int) -> None:
        stated = each.fields.get(IN_INTERNAL_KEY, key.pubkey)
        require(key.matches(stated), "the Taproot internal key is not the one with the path")
        digest = self._sighashes.taproot(index, flag)
        key = self._keys.signer(key)
        secret = curve.taproot_secret(key.secret, key.pubkey)
        signature = curve.sign_schnorr(secret, digest, self._random.randbytes(32))
        if flag != SIGHASH_DEFAULT:
            signature += bytes([flag])
        each.fields[TAP_KEY_SIG] = signature

    def _add_ecdsa(
        self, index: int, each: Input, key: PrivateKey, pubkey: bytes, flag: int
    ) -> None:
        hash_input = self._sighashes.segwit if each.segwit else self._sighashes.legacy
        digest = hash_input(index, _script_code(each), flag)
        signature = self._grind(self._keys.signer(key), digest) + bytes([flag])
        if not each.multisig:
            each.signatures.clear()
        each.signatures[pubkey] = each.fields[PARTIAL_SIG + pubkey] = signature

    def _grind(self, key: PrivateKey, digest: bytes) -> bytes:
        """Try nonces as the firmware does, so that the bytes are the same as its own."""
        for attempt in count():
            der = curve.sign_ecdsa(key.secret, digest, attempt)
            if self._traits.grinds_by_length:
                good = len(der) <= _SHORT_SIGNATURE or attempt + 1 == _ATTEMPTS_FOR_SHORT
            else:
                good = der[3] <= 32  # the length of R, which has a 33rd byte if it is high
            if good:
                break
        return der

    def _freeze(self, flag: int) -> None:
        """BIP-370: note what can no longer be changed."""
        flags = number(self._psbt.globals, MODIFIABLE, _INPUTS_MODIFIABLE) & ~_OUTPUTS_MODIFIABLE
        if not flag & ANYONECANPAY:
            flags &= ~_INPUTS_MODIFIABLE
        if outputs_flag(flag) == SIGHASH_SINGLE:
            flags |= _HAS_SIGHASH_SINGLE
        self._psbt.globals[MODIFIABLE] = bytes([flags])


def _script_code(each: Input) -> bytes:
    """The script that a signature commits to."""
    assert each.spent, "an input without a coin has no signing key"
    script = each.inner_script or each.spent.script
    if each.form in (Form.P2WPKH, Form.P2SH_P2WPKH):
        return p2pkh_script(script[2:])
    return script
