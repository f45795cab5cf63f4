"""Which firmwares fit what a status shows. It carries no version, so that can only be inferred."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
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
from fake_bunker import names_in

_RELEASES = dict.fromkeys([DEFAULT_FIRMWARE, *FIRMWARES.values(), *RELEASES_BETWEEN])

EVERY_FIRMWARE = tuple(each for release in _RELEASES for each in (release, release.on_hardware()))
"""Every dialect at both widths of float: the default, the other profiles, then those between."""

_ANY_LOCKER_READS = range(1, 101)
# CKBunker's set-up page puts one of these in the place of the policy's own.
_CKBUNKERS_LOCKER_READS = (1, 13)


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


def with_hash(policies: Iterable[Policy], policy_hash: str | None) -> list[Policy]:
    """Those that could have this hash, once installed or after a reboot. No hash matches none."""
    if policy_hash is None:
        return []
    # Most firmwares hash a policy alike, and one of each kind is enough to try.
    by_hash: dict[str, list[Policy]] = {}
    for policy in policies:
        if policy.hash:
            by_hash.setdefault(policy.hash, []).append(policy)
    matching = []
    for alike in by_hash.values():
        if any(form.hash == policy_hash for form in _installed_forms(alike[0])):
            matching += alike
    return matching


def _installed_forms(policy: Policy) -> Iterator[Policy]:
    """What CKBunker and a reboot may make of a policy."""
    forms = dict.fromkeys([policy, replace(policy, set_sl=None), after_reboot(policy)])
    yield from forms
    for reads in _CKBUNKERS_LOCKER_READS if policy.allow_sl else _ANY_LOCKER_READS:
        yield from (replace(form, allow_sl=reads) for form in forms)


def release_names(firmwares: Iterable[Firmware]) -> list[str]:
    """For people: the runs of releases that these stand for, such as `5.4.4 to 5.6.1`."""
    return sorted({firmware.dialect.releases for firmware in firmwares})
