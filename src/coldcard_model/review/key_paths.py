"""Whose keys an input or output claims to hold, by the paths in its map."""

import struct

from ..bitcoin import paths
from ..bitcoin.keys import Origin
from ..bitcoin.psbt_fields import IN_PATH, IN_TAP_PATH, Fields, entries
from ..bitcoin.transaction import read_count, require
from ..firmware.micropython import table_order
from ..firmware.psbt_problems import PsbtProblem, PsbtWarning
from ..firmware.psbt_traits import PsbtTraits
from .findings import Origins, Review

_ZERO_FINGERPRINT = bytes(4)
# By the length of the value. The limit on depth counts the fingerprint as a step.
_STEPS = {4 + 4 * depth: struct.Struct(f"<4x{depth}I") for depth in range(paths.MAX_DEPTH)}


def read_origin(value: bytes) -> Origin:
    """A fingerprint and path as a PSBT writes them. Raises Malformed."""
    require(len(value) in _STEPS, "a key path is malformed")
    return Origin(value[:4], _STEPS[len(value)].unpack(value))


def stated_origins(
    fields: Fields, key_type: bytes, taproot_type: bytes, traits: PsbtTraits
) -> Origins:
    """The key paths of a map. Those of BIP-371 hide any others. Raises Malformed."""
    origins = {}
    if traits.spends_taproot:
        for pubkey, value in entries(fields, taproot_type).items():
            require(len(pubkey) == 32 and value, "a Taproot key path is malformed")
            leaves, at = read_count(value, 0)
            origins[pubkey] = read_origin(value[at + 32 * leaves :])
    if not origins:
        for pubkey, value in entries(fields, key_type).items():
            compressed = len(pubkey) == 33 and pubkey[0] in (2, 3)
            require(compressed or len(pubkey) == 65, "a public key is malformed")
            require(len(value) > 4 or traits.takes_master_key, "a key path is empty")
            origins[pubkey] = read_origin(value)
    return origins


def read_origins(found: Review, fields: Fields, key_type: bytes, taproot_type: bytes) -> Origins:
    """The key paths of a map as the device takes them: a fingerprint of zero becomes its own."""
    origins = stated_origins(fields, key_type, taproot_type, found.firmware.psbt)
    for pubkey, (fingerprint, path) in origins.items():
        if fingerprint == _ZERO_FINGERPRINT:
            origins[pubkey] = Origin(found.fingerprint, path)
            _adopt(found, fields, key_type + pubkey)
    return origins


def own_keys(found: Review, origins: Origins) -> list[bytes]:
    """The keys that claim this device's fingerprint."""
    ours = found.fingerprint
    return [pubkey for pubkey, origin in origins.items() if origin.fingerprint == ours]


def require_key_paths(found: Review) -> None:
    """Some input must say whose it is."""
    inputs = found.psbt.inputs
    if any(key[0] == IN_PATH[0] for fields in inputs for key in fields):
        return
    if not any(entries(fields, IN_TAP_PATH) for fields in inputs):
        raise found.firmware.error(PsbtProblem.NO_KEY_PATHS)
    if not found.firmware.psbt.spends_taproot:
        release = found.firmware.release
        detail = f"its inputs are Taproot, which firmware {release} cannot spend; only Edge can"
        raise found.firmware.error(PsbtProblem.NO_KEY_PATHS, detail=detail)


def require_own_fingerprint(found: Review) -> None:
    """Some input must claim to be this device's."""
    if any(each.own_keys for each in found.inputs):
        return
    seen = [origin.fingerprint for each in found.inputs for origin in each.origins.values()]
    numbers = table_order(int.from_bytes(fingerprint, "little") for fingerprint in seen)
    others = ", ".join(number.to_bytes(4, "little").hex().upper() for number in numbers)
    ours = found.fingerprint.hex().upper()
    raise found.firmware.error(PsbtProblem.OTHER_WALLET, ours=ours, found=others)


def _adopt(found: Review, fields: Fields, key: bytes) -> None:
    if found.firmware.psbt.rewrites_zero_fingerprint:
        fields[key] = found.fingerprint + fields[key][4:]
    if all(warning.problem is not PsbtWarning.ZERO_FINGERPRINT for warning in found.warnings):
        found.warn(PsbtWarning.ZERO_FINGERPRINT)
