"""The releases that are modelled. Each says how it differs from the nearest other one."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from .problems import WORDING
from .profile import Firmware

_MK4 = Firmware(
    release="5.6.1",
    model="Mk4",
    wording=WORDING,
    hardened_mark="h",
    has_hsm_switch=True,
    has_policy_hash=True,
    bip137_headers=True,
)

_OLDER_MK4 = replace(_MK4, release="5.4.5")

_EDGE = replace(_OLDER_MK4, release="6.6.0X")

_MK3 = replace(
    _OLDER_MK4,
    release="4.2.0",
    model="Mk3",
    hardened_mark="'",
    has_hsm_switch=False,
    has_policy_hash=False,
    bip137_headers=False,
)

FIRMWARES: Mapping[str, Firmware] = MappingProxyType(
    {firmware.release: firmware for firmware in (_MK3, _OLDER_MK4, _MK4, _EDGE)}
)
"""The profiles by release, oldest first."""

DEFAULT_FIRMWARE = _MK4


def firmware_named(release: str) -> Firmware:
    """The profile of a release. Raises ValueError, which lists those that exist."""
    if release not in FIRMWARES:
        raise ValueError(f"unknown firmware {release!r}: choose from {', '.join(FIRMWARES)}")
    return FIRMWARES[release]
