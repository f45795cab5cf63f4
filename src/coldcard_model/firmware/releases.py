"""The releases that are modelled. Each says how it differs from the nearest other one."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from . import dialects, psbt_releases, usb_profiles
from .problems import WORDING, MessageProblem, PathProblem, PolicyProblem, RuleProblem, Wording
from .profile import Firmware

_OLDER_WORDING: Wording = {
    **WORDING,
    PolicyProblem.UNKNOWN_WALLET: "unknown MS wallet: {value}",
}

_EDGE_WORDING: Wording = {
    **WORDING,
    PolicyProblem.UNKNOWN_WALLET: "unknown wallet: {value}",
    RuleProblem.WRONG_WALLET: "wrong miniscript wallet",
    RuleProblem.NOT_MULTISIG: "singlesig only",
}

_MK3_WORDING: Wording = {
    **_OLDER_WORDING,
    PolicyProblem.BAD_ADDRESS: "bad whitelist value: {value}",
    PathProblem.NOT_PRINTABLE: "invalid characters",
    PathProblem.BAD_CHARACTERS: "invalid characters",
    MessageProblem.NOT_PRINTABLE: "bad char: 0x{code:02x}",
    MessageProblem.TOO_SHORT: "too short",
    MessageProblem.TOO_LONG: "too long",
    MessageProblem.SPACES: "too many spaces together",
    MessageProblem.LEADING_SPACE: "leading space(s)",
    MessageProblem.TRAILING_SPACE: "trailing space(s)",
}

_MK4 = Firmware(
    release="5.6.1",
    model="Mk4",
    wording={**WORDING, **psbt_releases.PSBT_WORDING_5_6_1, **usb_profiles.MK4_5_6_USB.wording},
    psbt=psbt_releases.PSBT_5_6_1,
    usb=usb_profiles.MK4_5_6_USB,
    dialect=dialects.SINCE_5_4_4,
    has_hsm_switch=True,
    needs_unique_wallet=True,
    vetoes_warnings_first=True,
    trims_paths=True,
    bip137_headers=True,
    message_spaces=2,
    checks_message_length_first=False,
)

_OLDER_MK4 = replace(
    _MK4,
    release="5.4.5",
    wording={
        **_OLDER_WORDING,
        **psbt_releases.PSBT_WORDING_5_4_5,
        **usb_profiles.MK4_5_4_USB.wording,
    },
    psbt=psbt_releases.PSBT_5_4_5,
    usb=usb_profiles.MK4_5_4_USB,
    needs_unique_wallet=False,
    vetoes_warnings_first=False,
)

_EDGE = replace(
    _OLDER_MK4,
    release="6.6.0X",
    wording={**_EDGE_WORDING, **psbt_releases.PSBT_WORDING_6_6_0X, **usb_profiles.EDGE_USB.wording},
    psbt=psbt_releases.PSBT_6_6_0X,
    usb=usb_profiles.EDGE_USB,
    dialect=dialects.EDGE_SINCE_6_4_0,
)

_MK3 = replace(
    _OLDER_MK4,
    release="4.2.0",
    model="Mk3",
    wording={**_MK3_WORDING, **psbt_releases.PSBT_WORDING_4_2_0, **usb_profiles.MK3_USB.wording},
    psbt=psbt_releases.PSBT_4_2_0,
    usb=usb_profiles.MK3_USB,
    dialect=dialects.UP_TO_5_0_6,
    has_hsm_switch=False,
    trims_paths=False,
    bip137_headers=False,
    message_spaces=3,
    checks_message_length_first=True,
)

FIRMWARES: Mapping[str, Firmware] = MappingProxyType(
    {firmware.release: firmware for firmware in (_MK3, _OLDER_MK4, _MK4, _EDGE)}
)
"""The profiles by release, oldest first."""

DEFAULT_FIRMWARE = _MK4


def _between(dialect: dialects.Dialect, words: Wording) -> Firmware:
    wording = {**_OLDER_MK4.wording, **words}
    return replace(_OLDER_MK4, release=dialect.releases, dialect=dialect, wording=wording)


_EARLY_EDGE_WORDS: Wording = {RuleProblem.WRONG_WALLET: "wrong multisig wallet"}

RELEASES_BETWEEN = (
    _between(dialects.SINCE_5_4_2, {}),
    _between(dialects.SINCE_5_3_0, {}),
    _between(dialects.SINCE_5_0_7, {}),
    _between(
        dialects.EDGE_SINCE_6_3_3,
        {**_EARLY_EDGE_WORDS, RuleProblem.NOT_MULTISIG: "singlesig only"},
    ),
    _between(dialects.EDGE_6_2_2, _EARLY_EDGE_WORDS),
)
"""Stand-ins for the releases whose dialect no profile has, newest first.

They are exact in a policy's summary, its hash and a rule's objections. The rest is 5.4.5's.
"""


def firmware_named(release: str) -> Firmware:
    """The profile of a release. Raises ValueError, which lists those that exist."""
    if release not in FIRMWARES:
        raise ValueError(f"unknown firmware {release!r}: choose from {', '.join(FIRMWARES)}")
    return FIRMWARES[release]
