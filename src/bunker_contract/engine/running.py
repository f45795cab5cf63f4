"""What a status tells of the policy that is running, and of the firmware that runs it."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from ckbunker_client import HsmStatus
from coldcard_model import FIRMWARES, Firmware, Policy

from ..analysis.summary.fitting import EVERY_FIRMWARE, with_hash
from ..analysis.summary.reader import read_status
from ..config import Deployment, PolicySource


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
        if matching := expected_with_hash(deployment, hsm):
            firmwares = tuple(policy.firmware for policy in matching)
            return RunningPolicy(Evidence.HASH, matching[0], firmwares)
        if hsm.policy_hash in deployment.pinned_hashes:
            return RunningPolicy(Evidence.PIN, None, _by_presence_of_hash(hsm))
    return RunningPolicy(Evidence.NONE, None, _by_presence_of_hash(hsm))


def hash_can_prove(policy: Policy) -> bool:
    """A cap of 0 is left out of the hash, so a rule without that cap has the same one."""
    return all(0 not in (rule.max_amount, rule.per_period) for rule in policy.rules)


def expected_with_hash(deployment: Deployment, hsm: HsmStatus) -> list[Policy]:
    """The expected policy on each firmware that would give it the status's hash."""
    policies = deployment.policies
    if deployment.source is PolicySource.SHORTHAND:
        # It says nothing of priv_over_ux, and allows its message path with or without siblings.
        policies = [replace(each, priv_over_ux=not hsm.summary) for each in policies]
        if path := deployment.message_path:
            policies += [replace(each, msg_paths=(path,)) for each in policies]
    return with_hash(policies, hsm.policy_hash)


def _by_presence_of_hash(hsm: HsmStatus) -> tuple[Firmware, ...]:
    has_hash = hsm.policy_hash is not None
    return tuple(each for each in EVERY_FIRMWARE if each.has_policy_hash == has_hash)
