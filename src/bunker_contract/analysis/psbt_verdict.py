"""Whether a policy signs a PSBT, judged without the seed by what the PSBT says of itself."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ckbunker_client import BunkerError, Cause, Psbt, PsbtSource, read_for_upload
from coldcard_model import (
    OUT_TAP_PATH,
    SINGLE_SIGNER,
    Chain,
    DeviceError,
    Firmware,
    Form,
    NotModelled,
    Policy,
    Review,
    Spend,
    classify,
    entries,
    explain,
    judge,
    spend_of,
)

from . import offline
from .requests.callers import users_of
from .sources import FirmwareChoice, PolicySource, read_policy
from .words import listed

_MAYBE_SEGWIT = {Form.P2WPKH, Form.P2WSH, Form.P2SH}


class Unprocessable(Exception):
    """A PSBT never gets as far as the policy. The text says why."""


class ReviewedPsbt(NamedTuple):
    """What the device would make of a PSBT."""

    spend: Spend
    chain: Chain
    fingerprint: bytes
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class PsbtVerdict:
    """What a bunker with unspent budgets would do with a PSBT. True only if it would sign."""

    signed: bool
    rule: int | None = None
    """The number of the rule that signs."""
    reason: str | None = None
    """Why it is not signed."""
    rule_reasons: tuple[str, ...] = ()
    """Why each earlier rule says no, in the device's words."""
    warnings: tuple[str, ...] = ()
    sats: int | None = None
    """What the caps count. This and the rest are None if no rule gets to see the PSBT."""
    chain: str | None = None
    fingerprint: str | None = None
    """That of the device which was assumed."""
    wallet: str | None = None
    """The multisig wallet that it was assumed to hold."""

    def __bool__(self) -> bool:
        return self.signed


def would_sign(
    policy: PolicySource,
    psbt: PsbtSource,
    *,
    users: Collection[str] = (),
    confirmed: bool = False,
    wallet: str | None = None,
    fingerprint: str | None = None,
    chain: Chain | None = None,
    firmware: FirmwareChoice = None,
) -> PsbtVerdict:
    """Say which rule signs a PSBT with its budget unspent, or why none does.

    The device is taken to have `fingerprint`, or else the first in the PSBT, and to know the PSBT's
    multisig wallet as `wallet`. Raises PolicyError, and ValueError if the PSBT cannot be judged.
    """
    loaded = read_policy(policy, firmware)
    if isinstance(users, str):
        users = [users]
    if unknown := set(users) - set(users_of(loaded)):
        raise ValueError(f"the policy names no user {min(unknown)!r}")
    try:
        reviewed = review_psbt(psbt, loaded, wallet, _fingerprint(fingerprint), chain)
    except Unprocessable as why:
        return PsbtVerdict(signed=False, reason=str(why))
    verdict = judge(loaded, reviewed.spend, users, confirmed=confirmed)
    return PsbtVerdict(
        signed=verdict.rule is not None,
        rule=verdict.rule,
        reason=None if verdict.rule else str(verdict.veto or "no rule signs it"),
        rule_reasons=verdict.reasons,
        warnings=reviewed.warnings,
        sats=reviewed.spend.sats_sent,
        chain=reviewed.chain,
        fingerprint=reviewed.fingerprint.hex().upper(),
        wallet=reviewed.spend.wallet,
    )


def review_psbt(
    psbt: PsbtSource,
    policy: Policy,
    wallet: str | None,
    fingerprint: bytes | None,
    chain: Chain | None,
) -> ReviewedPsbt:
    """Take a PSBT through CKBunker and the device's review. Raises Unprocessable and ValueError."""
    try:
        parsed = read_for_upload(psbt)
    except BunkerError as error:
        if error.cause is Cause.TOO_BIG:
            raise Unprocessable(f"it is too big for CKBunker: {error.detail}") from None
        raise ValueError(error.detail) from None
    remarks = tuple(_taproot_remarks(parsed, policy.firmware))
    try:
        review = _review(parsed.raw, policy, wallet, fingerprint, chain)
    except NotModelled as error:
        raise ValueError(str(error)) from None
    except DeviceError as error:
        reason = f"firmware {policy.firmware.release} cannot process it: {explain(error)}"
        if "taproot" not in reason.lower():
            reason = "; ".join([reason, *remarks])
        raise Unprocessable(reason) from None
    warnings = (*map(str, review.warnings), *remarks)
    return ReviewedPsbt(spend_of(review), review.chain, review.fingerprint, warnings)


def _taproot_remarks(psbt: Psbt, firmware: Firmware) -> Iterator[str]:
    """Where Taproot is the trouble, which the device's own words do not say."""
    name = f"firmware {firmware.release}"
    coins = {classify(coin.script) for coin in psbt.coins if coin}
    paid = [
        fields
        for fields, txout in zip(psbt.outputs, psbt.tx.outputs, strict=True)
        if classify(txout.script) is Form.P2TR
    ]
    if paid and not firmware.psbt.pays_taproot:
        yield f"{name} cannot pay a Taproot address without a warning"
    if firmware.psbt.spends_taproot:
        if firmware.psbt.mixes_up_digests and Form.P2TR in coins and coins & _MAYBE_SEGWIT:
            yield f"{name} signs wrongly if it has both Taproot and segwit inputs to sign"
        return
    if Form.P2TR in coins:
        yield f"it has Taproot inputs, which {name} cannot spend"
    if any(entries(fields, OUT_TAP_PATH) for fields in paid):
        yield f"{name} does not know Taproot change, and counts it as a payment"


def _review(
    raw: bytes, policy: Policy, wallet: str | None, fingerprint: bytes | None, chain: Chain | None
) -> Review:
    address = offline.first_address(raw, fingerprint)
    named = sorted({rule.wallet for rule in policy.rules if rule.wallet} - {SINGLE_SIGNER})
    if not wallet and len(named) > 1 and offline.assumed_wallets(address, ""):
        raise ValueError(f"say with --wallet whether the PSBT is of {listed(named, 'or')}")
    likely = (
        chain or offline.chain_of_path(address.first_origin.path) or offline.likely_chain(policy)
    )
    name = wallet or next(iter(named), "(unnamed)")
    return offline.review_as(address, raw, likely, name, fingerprint, firmware=policy.firmware)


def _fingerprint(text: str | None) -> bytes | None:
    if text is None:
        return None
    if len(text) != 8 or not set(text.lower()) <= set("0123456789abcdef"):
        raise ValueError(f"a fingerprint is 8 hex digits, not {text!r}")
    return bytes.fromhex(text)
