"""Enrolling a multisig wallet: whether the device takes it, and what happens to those it has."""

import re
from collections.abc import Sequence

from ..firmware import Firmware
from ..firmware.psbt_enrolment import EnrolmentProblem
from ..firmware.psbt_traits import Importer
from .chain import Chain
from .descriptors import Descriptor
from .keys import Keyring
from .multisig import Wallet
from .wallet_import import WalletImporter


def read_wallet(
    text: str, keys: Keyring, chain: Chain, firmware: Firmware, enrolled: Sequence[Wallet] = ()
) -> Wallet:
    """The wallet that a set-up file, a descriptor, or JSON with `name` and `desc` puts on screen.

    Raises DeviceError in the firmware's words, or NotModelled for miniscript.
    """
    name, descriptor = WalletImporter(keys, chain, firmware).read(text)
    name = name or _default_name(descriptor, enrolled, firmware)
    _check_name(name, firmware)
    fingerprints = [key.origin.fingerprint for key in descriptor.keys]
    if keys.fingerprint not in fingerprints:
        ours = keys.fingerprint.hex().upper()
        detail = f"no key has this device's fingerprint, {ours}"
        raise firmware.error(EnrolmentProblem.WE_ARE_MISSING, fingerprint=ours, detail=detail)
    if firmware.psbt.importer is not Importer.DESCRIPTOR:
        _check_one_key_each(descriptor, keys, firmware)
    return Wallet(name, descriptor)


def enrol(enrolled: Sequence[Wallet], wallet: Wallet, firmware: Firmware) -> list[Wallet]:
    """The device's wallets once a person has approved this one.

    Raises DeviceError for a duplicate, which the screen names and the device does not save.
    """
    unique_names = firmware.psbt.unique_wallet_names
    twin = next((other for other in enrolled if _same_keys(other, wallet, firmware)), None)
    if twin and (unique_names or twin.name == wallet.name):
        raise firmware.error(EnrolmentProblem.DUPLICATE_WALLET, name=twin.name)
    if unique_names and any(other.name == wallet.name for other in enrolled):
        raise firmware.error(EnrolmentProblem.DUPLICATE_NAME, name=wallet.name)
    return [*(other for other in enrolled if other is not twin), wallet]


def _default_name(descriptor: Descriptor, enrolled: Sequence[Wallet], firmware: Firmware) -> str:
    name = f"{descriptor.threshold}-of-{len(descriptor.keys)}"
    taken = [wallet.name for wallet in enrolled]
    if name not in taken or not firmware.psbt.unique_wallet_names:
        return name
    numbered = [re.fullmatch(f"{name} #([0-9]+)", other) for other in taken]
    highest = max([1, *(int(match[1]) for match in numbered if match)])
    return f"{name} #{highest + 1}"


def _check_name(name: str, firmware: Firmware) -> None:
    if firmware.psbt.printable_wallet_names and not (name.isascii() and name.isprintable()):
        raise firmware.error(EnrolmentProblem.NAME_NOT_ASCII)
    longest = firmware.psbt.longest_wallet_name
    if len(name) > longest:
        detail = f"the name has {len(name)} characters, of at most {longest}"
        raise firmware.error(EnrolmentProblem.NAME_LENGTH, detail=detail)


def _check_one_key_each(descriptor: Descriptor, keys: Keyring, firmware: Firmware) -> None:
    """Where wallets come from set-up files, a signer is known by its fingerprint alone."""
    fingerprints = [key.origin.fingerprint for key in descriptor.keys]
    if fingerprints.count(keys.fingerprint) > 1:
        detail = "two keys have this device's fingerprint"
        raise firmware.error(EnrolmentProblem.WE_ARE_REPEATED, detail=detail)
    if firmware.psbt.unique_cosigner_keys:
        origins = {key.known_xpub.pubkey: key.origin for key in descriptor.keys}
        if len(origins) < len(fingerprints):
            raise firmware.error(EnrolmentProblem.REPEATED_KEY)
        for pubkey, (fingerprint, path) in origins.items():
            if fingerprint != keys.fingerprint and keys.pubkey(path) == pubkey:
                label = fingerprint.hex().upper()
                raise firmware.error(EnrolmentProblem.OUR_KEY_AS_COSIGNER, fingerprint=label)
    if len(set(fingerprints)) < len(fingerprints):
        raise firmware.error(EnrolmentProblem.REPEATED_FINGERPRINT)


def _same_keys(one: Wallet, other: Wallet, firmware: Firmware) -> bool:
    if one.quorum != other.quorum or one.descriptor.form != other.descriptor.form:
        return False
    ours, theirs = ([(key.origin, key.xpub) for key in it.descriptor.keys] for it in (one, other))
    if firmware.psbt.compares_signers_in_order:
        return ours == theirs
    return set(ours) == set(theirs)
