"""What one firmware cannot load, cannot pay or does not check, each as a code and a text."""

from collections.abc import Iterator
from typing import Any

from coldcard_model import FIRMWARES, Chain, Firmware, Policy, PolicyError, Rule

from ..offline import is_of_chain
from ..requests.destinations import as_rendered, is_address, is_strange

_MULTISIG_WORDS = {firmware.multisig_share_word for firmware in FIRMWARES.values()}

# A trait that the safest firmware has, and what follows where it is missing.
_PROTECTIONS = {
    "refuses_duplicate_inputs": (
        "duplicate-inputs",
        "signs a transaction with duplicate inputs, which no node accepts and which spends budget",
    ),
    "legacy_needs_previous_tx": (
        "legacy-inputs",
        "has no legacy-input check: it believes the amount in such an input's witness UTXO, so a "
        "PSBT can hide a fee of any size",
    ),
    "checks_wrapped_change_address": (
        "unchecked-change",
        "does not check the address of P2SH-P2WPKH change, so a PSBT can pass a payment to any "
        "P2SH address off as change, which no cap, budget or whitelist counts",
    ),
}


def refused_keys(
    document: dict[str, Any], firmware: Firmware, complaint: PolicyError
) -> list[tuple[str, str]]:
    """All that keeps a policy from loading here, though another firmware loads it."""
    refuses = f"firmware {firmware.release} would refuse the policy"
    texts = [
        f"rule #{number} has {key}, for which {refuses}"
        for number, rule in enumerate(document.get("rules") or (), 1)
        for key in rule
        if key not in firmware.rule_keys
    ]
    for word in map(str.lower, document.get("share_addrs") or ()):
        if word in _MULTISIG_WORDS - {firmware.multisig_share_word}:
            own = firmware.multisig_share_word
            texts.append(f"share_addrs has {word}, for which {refuses}: its word is {own}")
    return [("refused-key", text) for text in texts or [f"{refuses}: {complaint}"]]


def unpayable_addresses(policy: Policy, rule: Rule, chain: Chain) -> Iterator[tuple[str, str]]:
    """Entries of a rule's whitelist that no payment can use. The texts go on from "rule #1"."""
    release = policy.firmware.release
    for address in rule.whitelist:
        if is_of_chain(address, chain):
            if is_strange(address, policy.firmware):
                text = f"which firmware {release} cannot pay: it does not know Taproot addresses"
                yield "cannot-pay", f"lists {address}, {text}"
        elif is_address(address):
            text = f"which is of another chain than {chain} and never matches"
            yield "other-chain", f"lists {address}, {text}"
        elif as_rendered(address) != address:
            text = f"which never matches on firmware {release}: write it in lower case"
            yield "cannot-pay", f"lists {address}, {text}"
        else:
            yield "cannot-pay", f"lists {address}, which is no address and never matches"


def missing_protections(policy: Policy) -> Iterator[tuple[str, str]]:
    """Checks that other firmwares make, and that this policy would rely on."""
    firmware = policy.firmware
    name = f"firmware {firmware.release}"
    if policy.priv_over_ux and not firmware.has_policy_hash:
        yield (
            "no-policy-hash",
            f"{name} has no policy hash, so under priv_over_ux nothing proves it",
        )
    if not policy.rules:
        return
    for trait, (code, text) in _PROTECTIONS.items():
        if not getattr(firmware.psbt, trait):
            yield code, f"{name} {text}"
    signs_single = 0x03 in firmware.psbt.sighash_flags and not firmware.psbt.refuses_sighash_single
    if signs_single and policy.warnings_ok:
        text = "only warns of SIGHASH_SINGLE, so with warnings_ok the change can be sent elsewhere"
        yield "sighash-single", f"{name} {text}"
