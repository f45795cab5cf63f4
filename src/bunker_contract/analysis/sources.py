"""The forms in which a question takes its policy and its firmware."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from coldcard_model import (
    DEFAULT_FIRMWARE,
    Firmware,
    Policy,
    PolicyError,
    PolicyProblem,
    firmware_named,
)
from fake_bunker import read_policy_file

from . import offline

MOST_RULES = 250
CAPS = ("max_amount", "per_period")

PolicySource = Mapping[str, Any] | str | PathLike[str]
"""The firmware's JSON, or the path of a file that holds it."""

FirmwareChoice = Firmware | str | None
"""A profile, or a release such as `"4.2.0"`. None is the default one."""


def chosen_firmware(firmware: FirmwareChoice) -> Firmware:
    """Raises ValueError, which lists the releases that exist."""
    if isinstance(firmware, str):
        return firmware_named(firmware)
    return firmware or DEFAULT_FIRMWARE


def read_document(source: PolicySource) -> dict[str, Any]:
    """Raises PolicyError."""
    if isinstance(source, Mapping):
        return dict(source)
    return read_policy_file(Path(source))


def read_policy(source: PolicySource, firmware: FirmwareChoice) -> Policy:
    """As that firmware loads it, if its users and wallets exist. Raises PolicyError."""
    profile = chosen_firmware(firmware)
    document = read_document(source)
    try:
        return offline.load(document, profile)
    except PolicyError as error:
        raise not_loaded(source, profile, error) from None


def require_few_rules(policy: Policy) -> None:
    """For the questions whose cost grows faster than the rules. Raises ValueError."""
    if len(policy.rules) > MOST_RULES:
        raise ValueError(
            f"a policy has {len(policy.rules):,} rules, and at most {MOST_RULES} are analysed"
        )


def not_loaded(source: PolicySource, firmware: Firmware, error: PolicyError) -> PolicyError:
    """The firmware's complaint, with the file and the release."""
    complaint = f"the firmware would not load it ({firmware.release}): {error}"
    if error.problem is PolicyProblem.NOT_AN_INTEGER and error.fields["key"] in CAPS:
        complaint += ". Amounts are whole sats, not BTC, and have no quotes"
    if not isinstance(source, Mapping):
        complaint = f"{source}: {complaint}"
    return PolicyError(complaint, error.problem, error.fields)
