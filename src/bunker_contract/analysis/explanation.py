"""What the device shows of a policy, as installed and after a reboot."""

from dataclasses import dataclass

from coldcard_model import Chain, after_reboot, summarise

from .offline import likely_chain
from .sources import FirmwareChoice, PolicySource, read_policy


@dataclass(frozen=True)
class Explanation:
    """The summary that a person approves on the device, and the hash in its status."""

    summary: str
    policy_hash: str | None
    """None on a firmware that has none."""
    summary_after_reboot: str
    policy_hash_after_reboot: str | None
    reboot_changes_rules: bool


def explain_policy(
    policy: PolicySource, *, chain: Chain | None = None, firmware: FirmwareChoice = None
) -> Explanation:
    """What the device would show. Raises PolicyError."""
    installed = read_policy(policy, firmware)
    rebooted = after_reboot(installed)
    chain = chain or likely_chain(installed)
    return Explanation(
        summary=summarise(installed, chain),
        policy_hash=installed.hash,
        summary_after_reboot=summarise(rebooted, chain),
        policy_hash_after_reboot=rebooted.hash,
        reboot_changes_rules=rebooted.rules != installed.rules,
    )
