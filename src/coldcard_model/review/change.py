"""Which outputs are change: those that claim a key of ours, and whose script follows from it."""

from ..bitcoin.chain import KEY_FORMS, Form, classify, locking_script
from ..bitcoin.multisig import ScriptMismatch
from ..bitcoin.psbt_fields import OUT_PATH, OUT_REDEEM, OUT_TAP_PATH, OUT_WITNESS
from ..bitcoin.transaction import require
from ..errors import DeviceError
from ..firmware.psbt_problems import PsbtProblem, ScriptProblem
from .findings import Output, Review
from .key_paths import own_keys, read_origins
from .signers import taproot_script

_SCRIPT_FORMS = (Form.P2SH, Form.P2WSH)


def find_change(found: Review) -> None:
    """Read the outputs and add them up. A false claim to be change is an error."""
    traits = found.firmware.psbt
    is_change = _follows_descriptor if traits.matches_by_descriptor else _follows_scripts
    for fields, txout in zip(found.psbt.outputs, found.psbt.tx.outputs, strict=True):
        require(txout.script or traits.takes_empty_scripts, "an output has no script")
        origins = read_origins(found, fields, OUT_PATH, OUT_TAP_PATH)
        output = Output(fields, txout, classify(txout.script), origins, own_keys(found, origins))
        output.change = output.ours and is_change(found, output)
        require(txout.sats >= 0 or not traits.refuses_negative_outputs, "an output is negative")
        found.outputs.append(output)
        found.sats_out += txout.sats
        if not output.change:
            found.sats_sent += txout.sats


def _follows_scripts(found: Review, output: Output) -> bool:
    """For firmwares that check the scripts which the PSBT states."""
    traits = found.firmware.psbt
    if output.form in KEY_FORMS:
        return _pays_its_key(found, output, output.form)
    if output.form not in _SCRIPT_FORMS:
        require(traits.knows_unusual_scripts, "a Taproot or unknown output has a key path of ours")
        return False
    redeem_script = output.fields.get(OUT_REDEEM, b"")
    if traits.checks_wrapped_change_address:
        wraps_a_key = len(output.origins) == 1
    else:
        wraps_a_key = output.form is Form.P2SH and classify(redeem_script) is Form.P2WPKH
    if not wraps_a_key:
        return _is_multisig_change(found, output)
    if not redeem_script:
        raise _error(found, PsbtProblem.MISSING_CHANGE_SCRIPT)
    if redeem_script != locking_script(Form.P2WPKH, _only_key(output)):
        raise _error(found, PsbtProblem.FALSE_CHANGE)
    if not traits.checks_wrapped_change_address:
        return True
    return _pays_its_key(found, output, Form.P2SH_P2WPKH)


def _is_multisig_change(found: Review, output: Output) -> bool:
    redeem_script = output.fields.get(OUT_REDEEM, b"")
    witness_script = output.fields.get(OUT_WITNESS, b"")
    if not redeem_script and not witness_script:
        raise _error(found, PsbtProblem.MISSING_MULTISIG_CHANGE_SCRIPT)
    if found.wallet is None:
        return False
    form = output.form
    if form is Form.P2SH and witness_script and classify(redeem_script) is Form.P2WSH:
        form = Form.P2SH_P2WSH
    if found.firmware.psbt.binds_script_type and form is not found.wallet.descriptor.form:
        return False
    try:
        found.wallet.check_script(witness_script or redeem_script, output.origins)
    except ScriptMismatch as mismatch:
        reason = mismatch.worded(found.firmware)
        raise _error(found, PsbtProblem.FALSE_MULTISIG_CHANGE, reason=reason) from None
    _check_script_hash(found, output, redeem_script, witness_script)
    return True


def _check_script_hash(
    found: Review, output: Output, redeem_script: bytes, witness_script: bytes
) -> None:
    if output.form is Form.P2WSH:
        require(witness_script, "a P2WSH output has no witness script")
        if output.txout.script != locking_script(Form.P2WSH, witness_script):
            raise _error(found, PsbtProblem.FALSE_WITNESS_SCRIPT)
        return
    hashed = locking_script(Form.P2WSH, witness_script) if witness_script else redeem_script
    if redeem_script and redeem_script != hashed:
        raise _error(found, PsbtProblem.FALSE_REDEEM_SCRIPT)
    if output.txout.script != locking_script(Form.P2SH, hashed):
        raise _error(found, PsbtProblem.FALSE_CHANGE)


def _follows_descriptor(found: Review, output: Output) -> bool:
    """For firmwares that derive the script. Change is of the same kind of wallet as the inputs."""
    if found.wallet:
        if output.form not in (*_SCRIPT_FORMS, Form.P2TR):
            return False
        if not found.wallet.covers(output.origins.values()):
            return False
        try:
            found.wallet.check_address(output.txout.script, output.origins)
        except ScriptMismatch as mismatch:
            reason = mismatch.worded(found.firmware)
            raise _error(found, PsbtProblem.FALSE_MULTISIG_CHANGE, output.form, reason) from None
        return True
    form = Form.P2SH_P2WPKH if output.form is Form.P2SH else output.form
    one_key = len(output.origins) == 1
    if form in KEY_FORMS or (one_key and form in (Form.P2SH_P2WPKH, Form.P2TR)):
        require(found.single_key, "change goes to a single key, and no input is one's")
        return _pays_its_key(found, output, form)
    return False


def _pays_its_key(found: Review, output: Output, form: Form) -> bool:
    """True, or an error."""
    script = output.txout.script
    if form is Form.P2PK:
        if not found.firmware.psbt.spends_p2pk or list(output.origins) != [script[1:-1]]:
            raise _error(found, PsbtProblem.FALSE_P2PK_CHANGE, form)
    elif form is Form.P2TR:
        if taproot_script(_only_key(output))[2:] != script[2:]:
            raise _error(found, PsbtProblem.FALSE_CHANGE, form)
    elif locking_script(form, _only_key(output)) != script:
        wrapped = form is Form.P2SH_P2WPKH
        reason = found.firmware.word(ScriptProblem.OTHER_WRAPPED_ADDRESS) if wrapped else ""
        raise _error(found, PsbtProblem.FALSE_CHANGE, form, reason)
    return True


def _only_key(output: Output) -> bytes:
    require(len(output.origins) == 1, "a single-key output has several keys")
    return output.own_keys[0]


def _error(
    found: Review, problem: PsbtProblem, form: Form | None = None, reason: str = ""
) -> DeviceError:
    """About the output that is being read."""
    return found.firmware.error(problem, index=len(found.outputs), form=form, reason=reason)
