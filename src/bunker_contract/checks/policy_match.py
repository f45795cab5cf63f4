"""Passive checks that the running policy is the expected one, on a firmware that fits."""

from dataclasses import replace
from typing import NoReturn

from coldcard_model import Policy, paths

from ..analysis.summary.differences import differences
from ..analysis.summary.fitting import release_names, with_hash
from ..analysis.summary.reader import UNKNOWN_BOOT_CODE
from ..config import Deployment, PolicySource
from ..engine.endings import fail, hold
from ..engine.running import Evidence, expected_with_hash, hash_can_prove
from ..engine.target import Target

REINSTALL = (
    "If the change is not yours, stop the payouts. "
    "Then reboot the device and install the expected policy."
)

_HIDDEN = "priv_over_ux hides the rules, period, message paths and other settings"
_NO_HASH = (
    f"{_HIDDEN}, and this firmware gives no hash. "
    "To prove the policy, install it without priv_over_ux"
)
_ZERO_CAP = (
    f"{_HIDDEN}, and its hash leaves out a cap of 0, as a reboot does too. "
    "To prove the policy, install it without that rule or without priv_over_ux"
)
_UNKNOWN_HASH = (
    f"{_HIDDEN}, and the hash does not prove them: either the policy differs, or the hash covers "
    "a secret that the config lacks. To prove the policy, reboot the device, which takes the "
    "storage locker out of the hash. Or install the policy, review the summary on the device, "
    "and then put its hash into the config as policy.hash"
)


def why_unprovable(deployment: Deployment) -> str | None:
    """Why no status can prove this policy, where the config alone tells."""
    if not deployment.policy.priv_over_ux:
        return None
    if deployment.firmware and not deployment.firmware.has_policy_hash:
        return _NO_HASH
    if not hash_can_prove(deployment.policy):
        return _ZERO_CAP
    return None


async def policy_matches(target: Target) -> str:
    """The summary or the hash proves that the running policy is the expected one."""
    if shown := target.running.shown:
        return _compare_shown(target, shown)
    if summary := target.status.hsm.summary:
        target.note_surprise()
        fail(
            "a summary in the firmware's known wording",
            summary,
            "Compare it by eye, and report this firmware version: "
            "its summary has words that we do not know.",
        )
    return _compare_hidden(target)


def _compare_shown(target: Target, running: Policy) -> str:
    deployment = target.deployment
    expected = target.expected_policies[0]
    seen = f"the {len(running.rules)} rule(s) and all settings are as expected"
    if deployment.source is PolicySource.SHORTHAND and _allows_only_siblings(running, deployment):
        expected = replace(expected, msg_paths=running.msg_paths)
    if deployment.source is PolicySource.SAVED_COPY and running.boot_to_hsm:
        expected = replace(expected, boot_to_hsm=running.boot_to_hsm)
        seen += "; boot_to_hsm is on, which CKBunker's saved copy does not record"
    if lines := differences(expected, running):
        _differs(target, "\n".join(["the running policy differs:", *lines]))
    hsm = target.status.hsm
    if hsm.policy_hash in deployment.pinned_hashes:
        return f"{seen}, and it is unchanged since pinned"
    if deployment.pinned_hashes and hsm.policy_hash and not expected_with_hash(deployment, hsm):
        _changed_since_pinned(target)
    if deployment.policy.boot_to_hsm:
        seen += _compare_boot_code(target, running)
    return seen


def _compare_boot_code(target: Target, running: Policy) -> str:
    """Whoever knows that code can leave HSM mode. No summary shows it, but the hash covers it."""
    policy_hash = target.status.hsm.policy_hash
    expected = [replace(each, allow_sl=running.allow_sl) for each in target.expected_policies]
    if with_hash(expected, policy_hash):
        return "; the hash proves the boot_to_hsm code"
    if policy_hash is None or running.set_sl or expected[0].boot_to_hsm == UNKNOWN_BOOT_CODE:
        return "; the boot_to_hsm code could not be compared"
    fail(
        "the boot_to_hsm code in the config",
        "the summary is as expected and the hash is not, so the running policy has another code",
        f"{REINSTALL} To keep the code out of your policy file, write {UNKNOWN_BOOT_CODE} there.",
    )


def _allows_only_siblings(running: Policy, deployment: Deployment) -> bool:
    path = deployment.message_path
    if path is None or not running.signs_message(path):
        return False
    return all(each in (path, paths.starred(path)) for each in running.msg_paths)


def _compare_hidden(target: Target) -> str:
    deployment = target.deployment
    if deployment.source is not PolicySource.SHORTHAND and not deployment.policy.priv_over_ux:
        _differs(target, "the running policy differs: priv_over_ux is on, and hides the rest")
    if target.running.evidence is Evidence.HASH:
        return "priv_over_ux hides the text, but the hash is that of the expected policy"
    if target.running.evidence is Evidence.PIN:
        return "priv_over_ux hides the text; by its hash the policy is unchanged since pinned"
    if target.status.hsm.policy_hash is None:
        hold(_NO_HASH)
    if not hash_can_prove(deployment.policy):
        hold(_ZERO_CAP)
    if deployment.pinned_hashes:
        _changed_since_pinned(target)
    hold(_UNKNOWN_HASH)


def _differs(target: Target, seen: str) -> NoReturn:
    target.note_surprise()
    fail("the policy in the config", seen, REINSTALL)


def _changed_since_pinned(target: Target) -> NoReturn:
    target.note_surprise()
    fail(
        f"the policy hash {' or '.join(target.deployment.pinned_hashes)}",
        f"the policy has changed since it was pinned: its hash is {target.status.hsm.policy_hash}",
        f"{REINSTALL} A first reboot also changes the hash of a policy that sets the storage "
        "locker: after one, review the summary on the device and add the new hash to policy.hash.",
    )


async def firmware_fits(target: Target) -> str:
    """Names the firmwares that would show this status, and holds them against the config."""
    deployment = target.deployment
    fitting = target.running.firmwares
    modelled = ", ".join(target.running.releases) or "none that is modelled"
    seen = f"the status fits {modelled} (releases: {'; '.join(release_names(fitting))})"
    pinned = deployment.firmware
    if pinned and pinned.dialect not in [firmware.dialect for firmware in fitting]:
        fail(
            f"firmware {pinned.release}",
            seen,
            "If the firmware was changed on purpose, correct `firmware` in the config.",
        )
    return seen
