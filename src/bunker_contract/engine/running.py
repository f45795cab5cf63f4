"""What a status tells of the policy that is running, and of the firmware that runs it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from ckbunker_client import HsmStatus
from coldcard_model import FIRMWARES, Firmware, Policy, after_reboot

from ..analysis.summary.fitting import EVERY_FIRMWARE
from ..analysis.summary.reader import read_status
from ..config import Deployment, PolicySource

_ANY_LOCKER_READS = range(1, 101)
# CKBunker's set-up page puts one of these in the place of the policy's own.
_CKBUNKERS_LOCKER_READS = (1, 13)


class Evidence(Enum):
    """How the running policy is known."""

    SUMMARY = auto()
    """The device shows it, and what it has spent."""
    HASH = auto()
    """It is hidden, and its hash is that of the expected policy."""
    PIN = auto()
    """It is hidden, and its hash is one that the config pins."""
    NONE = auto()


@dataclass(frozen=True)
class RunningPolicy:
    """What is known of a device in HSM mode."""

    evidence: Evidence
    policy: Policy | None
    """The one that really runs, where a summary or a hash tells. It may not be the expected one."""
    firmwares: tuple[Firmware, ...]
    """Those that would show what this device shows, in both float widths."""

    @property
    def shown(self) -> Policy | None:
        """The policy, if the status also shows what it has spent."""
        return self.policy if self.evidence is Evidence.SUMMARY else None

    @property
    def proved_by_hash(self) -> bool:
        """Whether it is hidden, and yet proved."""
        return self.evidence in (Evidence.HASH, Evidence.PIN)

    @property
    def releases(self) -> list[str]:
        """Those of them that are modelled, by name."""
        fitting = {firmware.release for firmware in self.firmwares}
        return [release for release in FIRMWARES if release in fitting]


def read_running(deployment: Deployment, hsm: HsmStatus) -> RunningPolicy:
    """From the summary if there is one, and else from the hash."""
    if hsm.summary:
        reading = read_status(hsm.summary, hsm.policy_hash, hsm.users)
        if reading:
            firmwares = reading.firmwares or (reading.policy.firmware,)
            return RunningPolicy(Evidence.SUMMARY, reading.policy, firmwares)
    elif hash_can_prove(deployment.policy):
        if matching := with_hash(deployment, hsm):
            firmwares = tuple(policy.firmware for policy in matching)
            return RunningPolicy(Evidence.HASH, matching[0], firmwares)
        if hsm.policy_hash in deployment.pinned_hashes:
            return RunningPolicy(Evidence.PIN, None, _by_presence_of_hash(hsm))
    return RunningPolicy(Evidence.NONE, None, _by_presence_of_hash(hsm))


def hash_can_prove(policy: Policy) -> bool:
    """A cap of 0 is left out of the hash, so a rule without that cap has the same one."""
    return all(0 not in (rule.max_amount, rule.per_period) for rule in policy.rules)


def with_hash(deployment: Deployment, hsm: HsmStatus) -> list[Policy]:
    """The expected policy on each firmware that would give it the status's hash."""
    if hsm.policy_hash is None:
        return []
    # Most firmwares hash a policy alike, and one of each kind is enough to try.
    alike: dict[str | None, list[Policy]] = {}
    for policy in deployment.policies:
        alike.setdefault(policy.hash, []).append(policy)
    alike.pop(None, None)
    matching = []
    for policies in alike.values():
        forms = _installed_forms(deployment, policies[0], hidden=not hsm.summary)
        if any(form.hash == hsm.policy_hash for form in forms):
            matching += policies
    return matching


def _installed_forms(deployment: Deployment, policy: Policy, *, hidden: bool) -> Iterator[Policy]:
    """What the config leaves open: the locker, a reboot, and what the shorthand cannot say."""
    forms = [policy]
    if deployment.source is PolicySource.SHORTHAND:
        forms = [replace(policy, priv_over_ux=hidden)]
        if deployment.message_path:
            forms.append(replace(forms[0], msg_paths=(deployment.message_path,)))
    forms += [after_reboot(form) for form in forms]
    yield from forms
    for form in {replace(form, set_sl=None) for form in forms}:
        for reads in _CKBUNKERS_LOCKER_READS if policy.allow_sl else _ANY_LOCKER_READS:
            yield replace(form, allow_sl=reads)


def _by_presence_of_hash(hsm: HsmStatus) -> tuple[Firmware, ...]:
    has_hash = hsm.policy_hash is not None
    return tuple(each for each in EVERY_FIRMWARE if each.has_policy_hash == has_hash)
