"""What a Coldcard answers: plain calls, on an injected clock and random source."""

from .device.hsm import MAX_REFUSALS
from .device.spending import spend_of
from .errors import (
    Busy,
    DeviceError,
    NotModelled,
    Objection,
    PolicyError,
    Problem,
    Refused,
    explain,
)
from .firmware import DEFAULT_FIRMWARE, FIRMWARES, RELEASES_BETWEEN, Firmware, firmware_named
from .firmware.micropython import read_json
from .firmware.problems import CredentialProblem, PolicyProblem, RefusalProblem, RuleProblem
from .firmware.psbt_enrolment import EnrolmentProblem
from .firmware.psbt_problems import PsbtProblem, PsbtWarning, SigningProblem
from .firmware.ticks import TICK_WRAP_SECONDS
from .policy.budgets import Budgets
from .policy.loader import MAX_SATS, after_reboot, load_policy
from .policy.policy import PATTERNS, SINGLE_SIGNER, Policy, Rule, WhitelistOptions
from .policy.spend import Coin, Payout, Spend
from .policy.summary import ANY_PATH, describe_rule, summarise
from .policy.verdict import Verdict, judge, objections

__all__ = [
    "ANY_PATH",
    "DEFAULT_FIRMWARE",
    "FIRMWARES",
    "MAX_REFUSALS",
    "MAX_SATS",
    "PATTERNS",
    "RELEASES_BETWEEN",
    "SINGLE_SIGNER",
    "TICK_WRAP_SECONDS",
    "Budgets",
    "Busy",
    "Coin",
    "CredentialProblem",
    "DeviceError",
    "EnrolmentProblem",
    "Firmware",
    "NotModelled",
    "Objection",
    "Payout",
    "Policy",
    "PolicyError",
    "PolicyProblem",
    "Problem",
    "PsbtProblem",
    "PsbtWarning",
    "RefusalProblem",
    "Refused",
    "Rule",
    "RuleProblem",
    "SigningProblem",
    "Spend",
    "Verdict",
    "WhitelistOptions",
    "after_reboot",
    "describe_rule",
    "explain",
    "firmware_named",
    "judge",
    "load_policy",
    "objections",
    "read_json",
    "spend_of",
    "summarise",
]
