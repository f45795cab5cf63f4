"""Which outputs are change, and whether the fee and the rest look sane."""

from collections import Counter

from ..bitcoin import paths
from ..bitcoin.chain import Form, classify, locking_script
from ..bitcoin.multisig import ScriptMismatch
from ..bitcoin.psbt import OUT_PATH, OUT_REDEEM, OUT_WITNESS
from ..errors import DeviceError, require
from ..firmware.micropython import fixed
from .findings import Output, Review

FEE_WARNING_PERCENT = 5
FEE_LIMIT_PERCENT = 10
_CHANGE_GAP = 200
_LONGEST_RELAYED_OP_RETURN = 83


class ChangeFraud(DeviceError):
    def __init__(self, index: int, text: str = "Change output is fraudulent") -> None:
        super().__init__(f"Output#{index}: {text}")


def review_outputs(found: Review) -> None:
    for index, (fields, txout) in enumerate(
        zip(found.psbt.outputs, found.psbt.tx.outputs, strict=True)
    ):
        output = Output(fields, txout, *found.read_origins(fields, OUT_PATH))
        output.change = output.ours and _is_change(found, index, output)
        require(txout.sats >= 0, "an output is negative")
        found.outputs.append(output)
        found.sats_out += txout.sats
        found.sats_sent += 0 if output.change else txout.sats
    # With the fee unknown there is a warning already, and the firmware looks no further.
    if found.fee is not None:
        _review_fee(found, found.fee)
        _review_scripts(found)
        _review_change_paths(found)


def _is_change(found: Review, index: int, output: Output) -> bool:
    """Whether the script follows from the stated keys. That the keys are ours is checked only when signing."""
    script = output.txout.script
    form, pubkey = (
        classify(script),
        next(iter(output.origins)) if len(output.origins) == 1 else None,
    )
    if form in (Form.P2TR, Form.OP_RETURN, Form.UNKNOWN):
        return False
    if form is Form.P2PK:
        if pubkey != script[1:-1]:
            raise ChangeFraud(index, "P2PK change output is fraudulent")
        return True
    if pubkey is None:
        require(form in (Form.P2SH, Form.P2WSH), "a single-key output has several keys")
        return _is_multisig_change(found, index, output, form)
    if form in (Form.P2SH, Form.P2WSH):
        if not output.fields.get(OUT_REDEEM):
            raise DeviceError(f"Missing redeem script for output #{index}")
        if output.fields[OUT_REDEEM] != locking_script(Form.P2WPKH, pubkey):
            raise ChangeFraud(index)
        form = Form.P2SH_P2WPKH
    if script != locking_script(form, pubkey):
        raise ChangeFraud(index)
    return True


def _is_multisig_change(found: Review, index: int, output: Output, form: Form) -> bool:
    redeem, witness = output.fields.get(OUT_REDEEM, b""), output.fields.get(OUT_WITNESS, b"")
    if not redeem and not witness:
        raise DeviceError(f"Missing redeem/witness script for multisig output #{index}")
    if form is Form.P2SH and witness and classify(redeem) is Form.P2WSH:
        form = Form.P2SH_P2WSH
    if found.wallet is None or found.wallet.form is not form:
        return False
    try:
        found.wallet.check_script(witness or redeem, output.origins)
    except ScriptMismatch as error:
        raise ChangeFraud(index, f"P2WSH or P2SH change output script: {error}") from None
    if form is Form.P2WSH:
        require(witness, "a P2WSH output has no witness script")
        if output.txout.script != locking_script(form, witness):
            raise ChangeFraud(index, "P2WSH witness script has wrong hash")
        return True
    wrapped = locking_script(Form.P2WSH, witness) if witness else redeem
    if redeem and redeem != wrapped:
        raise ChangeFraud(index, "P2SH-P2WSH redeem script provided, and doesn't match")
    if output.txout.script != locking_script(Form.P2SH, wrapped):
        raise ChangeFraud(index)
    return True


def _review_fee(found: Review, fee: int) -> None:
    if fee < 0:
        raise DeviceError("Outputs worth more than inputs!")
    percent = fee * 100 / found.sats_out if found.sats_out else 100
    if percent >= FEE_LIMIT_PERCENT:
        raise DeviceError(
            f"Network fee bigger than {FEE_LIMIT_PERCENT}% of total amount (it is {fixed(percent, 0)}%)."
        )
    if percent >= FEE_WARNING_PERCENT:
        found.warn(
            "Big Fee",
            f"Network fee is more than {FEE_WARNING_PERCENT}% of total value ({fixed(percent, 1)}%).",
        )


def _review_scripts(found: Review) -> None:
    outputs = [(classify(txout.script), txout) for txout in found.psbt.tx.outputs]
    forms = Counter(form for form, _ in outputs)
    problems = ""
    if forms[Form.OP_RETURN] > 1:
        problems += f"\nMultiple OP_RETURN outputs: {forms[Form.OP_RETURN]}"
    if any(
        form is Form.OP_RETURN and len(txout.script) > _LONGEST_RELAYED_OP_RETURN
        for form, txout in outputs
    ):
        problems += "\nOP_RETURN > 80 bytes"
    if problems:
        found.warn("OP_RETURN", f"TX may not be relayed by some nodes.{problems}")
    if forms[Form.UNKNOWN]:
        found.warn("Output?", f"Sending to {forms[Form.UNKNOWN]} not well understood script(s).")
    if any(form is not Form.OP_RETURN and txout.sats == 0 for form, txout in outputs):
        found.warn("Zero Value", "Non-standard zero value output(s).")


def _review_change_paths(found: Review) -> None:
    """Warn of change on a path that the wallet behind the inputs would never look at."""
    spent = [
        path
        for each in found.inputs
        if each.signing_keys
        for fingerprint, path in each.origins.values()
        if fingerprint == found.fingerprint
    ]
    if len({len(path) for path in spent}) != 1 or len(spent[0]) <= 2:
        return
    model, highest = spent[0], max(path[-1] % paths.HARDENED for path in spent) + _CHANGE_GAP
    for index, output in enumerate(found.outputs):
        for fingerprint, path in output.origins.values():
            if (
                output.change
                and fingerprint == found.fingerprint
                and (oddity := _oddity(path, model, highest))
            ):
                branch, last = ("'" if step & paths.HARDENED else "" for step in model[-2:])
                expected = f"{paths.show(model[:-2])}/{{0~1}}{branch}/{{0~{highest}}}{last}"
                found.warn(
                    "Troublesome Change Outs",
                    f"Output#{index}: {oddity}: {paths.show(path)} not {expected} expected",
                )
                break


def _oddity(path: paths.Path, model: paths.Path, highest: int) -> str | None:
    if len(path) != len(model):
        return f"has wrong path length ({len(path)} not {len(model)})"
    if any((ours ^ theirs) & paths.HARDENED for ours, theirs in zip(path, model, strict=True)):
        return "has different hardening pattern"
    if path[:-2] != model[:-2]:
        return "goes to diff path prefix"
    if path[-2] % paths.HARDENED > 1:
        return "2nd last component not 0 or 1"
    return "last component beyond reasonable gap" if path[-1] % paths.HARDENED > highest else None
