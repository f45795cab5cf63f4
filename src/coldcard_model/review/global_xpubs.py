"""A PSBT may name its multisig wallet by listing the signers' xpubs."""

from collections.abc import Iterator

from ..bitcoin.chain import Form
from ..bitcoin.keys import Origin, Xpub
from ..bitcoin.multisig import Wallet, is_multisig, quorum
from ..bitcoin.psbt_fields import IN_REDEEM, IN_WITNESS, XPUB, entries
from ..bitcoin.transaction import Malformed, require
from ..errors import DeviceError
from ..firmware.psbt_problems import PsbtProblem
from .findings import Input, Review
from .key_paths import read_origin


class EnrolmentNeeded(DeviceError):
    """The PSBT describes a multisig wallet that a person could enrol, but a policy cannot."""


def choose_wallet(found: Review) -> None:
    """Find the enrolled wallet that the xpubs describe. Those of a single signer are let be."""
    listed = entries(found.psbt.globals, XPUB)
    if not listed:
        return
    xpubs = {raw: read_origin(value) for raw, value in listed.items()}
    firmware = found.firmware
    if all(origin.fingerprint != found.fingerprint for origin in xpubs.values()):
        raise firmware.error(PsbtProblem.XPUBS_NOT_OURS)

    by_descriptor = firmware.psbt.matches_by_descriptor
    candidates = [wallet for wallet in found.enrolled if wallet.covers(xpubs.values())]
    if by_descriptor or len(candidates) != 1:
        script = next(_multisig_scripts(found, len(xpubs)), None)
        if script is None:
            return
        candidates = [wallet for wallet in candidates if _has_script(found, wallet, *script)]

    if candidates:
        found.wallet = candidates[0]
        if not by_descriptor:  # which derives every script from its own xpubs anyway
            _check_xpubs(found, xpubs)
    elif found.enrolled:
        raise firmware.error(PsbtProblem.XPUBS_UNKNOWN)
    else:
        _check_xpubs(found, xpubs)
        problem = PsbtProblem.NEEDS_ENROLMENT
        raise EnrolmentNeeded(firmware.word(problem), problem)


def _multisig_scripts(found: Review, signers: int) -> Iterator[tuple[bytes, Form]]:
    only_ours = found.firmware.psbt.matches_by_descriptor
    for each in found.inputs:
        script = each.fields.get(IN_WITNESS) or each.fields.get(IN_REDEEM, b"")
        keys = each.own_keys if only_ours else each.origins
        if keys and is_multisig(script) and quorum(script)[1] == signers:
            yield script, _stated_form(each)


def _stated_form(each: Input) -> Form:
    if IN_WITNESS not in each.fields:
        return Form.P2SH
    return Form.P2SH_P2WSH if IN_REDEEM in each.fields else Form.P2WSH


def _has_script(found: Review, wallet: Wallet, script: bytes, form: Form) -> bool:
    if found.firmware.psbt.matches_by_descriptor and wallet.descriptor.form is not form:
        return False
    return wallet.quorum == quorum(script)


def _check_xpubs(found: Review, xpubs: dict[bytes, Origin]) -> None:
    signers = found.wallet.descriptor.keys if found.wallet else ()
    enrolled = {key.origin: key.xpub for key in signers}
    for raw, origin in xpubs.items():
        try:
            xpub = Xpub.from_bytes(raw)
        except ValueError:
            raise Malformed("an xpub cannot be read") from None
        require(xpub.is_for(found.chain), "an xpub is of another chain")
        require(xpub.depth == len(origin.path), "an xpub does not fit its path")
        if enrolled:
            same = origin in enrolled and enrolled[origin] in (xpub, None)
            require(same, "an xpub is not the enrolled one")
