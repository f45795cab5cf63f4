"""Which firmwares fit what a status shows. It carries no version, so that can only be inferred."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from coldcard_model import (
    DEFAULT_FIRMWARE,
    FIRMWARES,
    RELEASES_BETWEEN,
    Firmware,
    Policy,
    PolicyError,
    after_reboot,
    load_policy,
)
from fake_bunker.builders.policies import names_in

_RELEASES = dict.fromkeys([DEFAULT_FIRMWARE, *FIRMWARES.values(), *RELEASES_BETWEEN])

EVERY_FIRMWARE = tuple(each for release in _RELEASES for each in (release, release.on_hardware()))
"""Every dialect at both widths of float: the default, the other profiles, then those between."""


def loaded_by_each(
    document: dict[str, Any], firmwares: Iterable[Firmware] = EVERY_FIRMWARE
) -> list[Policy]:
    """A policy as each firmware that accepts it holds it. Its users and wallets are assumed."""
    users, wallets = names_in(document)
    policies = []
    for firmware in firmwares:
        with suppress(PolicyError):
            policies.append(load_policy(document, users, wallets, firmware))
    return policies


def firmwares_with_hash(document: dict[str, Any], policy_hash: str | None) -> list[Firmware]:
    """Those on which a policy has this hash, as installed or after a reboot.

    No hash matches none.
    """
    if policy_hash is None:
        return []
    return [
        policy.firmware
        for policy in loaded_by_each(document)
        if policy_hash in (policy.hash, after_reboot(policy).hash)
    ]


def release_names(firmwares: Iterable[Firmware]) -> list[str]:
    """For people: the runs of releases that these stand for, such as `5.4.4 to 5.6.1`."""
    return sorted({firmware.dialect.releases for firmware in firmwares})
