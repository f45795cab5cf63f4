"""The `wallet` and `fixtures` sections of a config."""

from pathlib import Path

from ckbunker_client import read_for_upload
from coldcard_model import Chain
from fake_bunker import Account

from ..analysis import offline
from .config_file import FixturesSection, WalletSection
from .descriptor import WalletDescriptor, read_descriptor, read_descriptor_file
from .errors import ConfigError, blaming
from .wallet import WatchedWallet, single_address_account


def read_fixtures(section: FixturesSection, folder: Path) -> dict[str, bytes]:
    """The operator's own PSBTs, by their key."""
    fixtures = {}
    for size, file in ("small", section.small), ("large", section.large):
        if file:
            with blaming(f"fixtures.{size}"):
                fixtures[size] = read_for_upload(folder / file).raw
    return fixtures


def read_wallet(
    section: WalletSection, folder: Path, fixtures: dict[str, bytes], policy_wallets: list[str]
) -> WatchedWallet | None:
    """From a descriptor, or else from the fixtures. `policy_wallets` are those that rules name."""
    name = section.name
    account: Account
    chain: Chain | None
    if section.descriptor or section.descriptor_file:
        descriptor = _read_descriptor(section, folder)
        account = descriptor.account
        chain = descriptor.chain
        name = name or descriptor.name
    elif fixtures:
        account, chain = _from_fixtures(section, fixtures)
    else:
        return None
    chain = section.chain or chain
    if not chain:
        raise ConfigError("wallet.chain: the fixtures' key paths do not show the chain, so give it")
    wallet = WatchedWallet(account, chain, name or next(iter(policy_wallets), "(unnamed)"))
    if wallet.enrolled_name and len(policy_wallets) > 1 and not name:
        raise ConfigError(
            f"wallet.name: say which of the policy's wallets this is: {', '.join(policy_wallets)}"
        )
    return wallet


def expected_fingerprints(section: WalletSection, wallet: WatchedWallet | None) -> list[str]:
    """Those that the device may have: in a multisig wallet, by default any cosigner's."""
    if not section.fingerprint:
        if not wallet:
            raise ConfigError("wallet: give a descriptor, a fingerprint, or fixtures")
        return wallet.fingerprints
    stated = section.fingerprint.upper()
    if wallet and stated not in wallet.fingerprints:
        owners = ", ".join(wallet.fingerprints)
        raise ConfigError(f"wallet.fingerprint: the wallet's keys are of {owners}, not {stated}")
    return [stated]


def _read_descriptor(section: WalletSection, folder: Path) -> WalletDescriptor:
    if not section.descriptor_file:
        with blaming("wallet.descriptor"):
            return read_descriptor(section.descriptor or "")
    if section.descriptor:
        raise ConfigError("wallet: give descriptor or descriptor_file, not both")
    with blaming("wallet.descriptor_file"):
        return read_descriptor_file(folder / section.descriptor_file)


def _from_fixtures(
    section: WalletSection, fixtures: dict[str, bytes]
) -> tuple[Account, Chain | None]:
    size, psbt = next(iter(fixtures.items()))
    with blaming(f"fixtures.{size}"):
        address = offline.first_address(psbt, bytes.fromhex(section.fingerprint or "") or None)
    return single_address_account(address), offline.chain_of_path(address.first_origin.path)
