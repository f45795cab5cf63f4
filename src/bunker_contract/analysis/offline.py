"""The model without a seed: loading a policy file, and judging a PSBT by what it says of itself."""

from collections import Counter
from typing import Any

from coldcard_model import (
    CHAINS,
    DEFAULT_FIRMWARE,
    FIRMWARES,
    AccountKey,
    Address,
    Chain,
    Descriptor,
    DeviceError,
    Firmware,
    Form,
    Origin,
    Policy,
    Review,
    Wallet,
    address_of,
    classify,
    input_addresses,
    is_multisig,
    load_policy,
    paths,
    quorum,
    review_psbt,
    script_of,
)
from fake_bunker import names_in

_COIN_TYPES: dict[paths.Path, Chain] = {(paths.HARDENED,): "BTC", (paths.HARDENED + 1,): "XTN"}
# It reads every kind of input, so that the firmware in question can then say what it makes of one.
_WIDEST_READER = next(each for each in FIRMWARES.values() if each.psbt.spends_taproot)


def load(document: dict[str, Any], firmware: Firmware = DEFAULT_FIRMWARE) -> Policy:
    """Load a policy as if the users and wallets that it names existed. Raises PolicyError."""
    return load_policy(document, *names_in(document), firmware)


def first_address(psbt: bytes, fingerprint: bytes | None = None) -> Address:
    """The address of the first input with a key path, or with that fingerprint.

    Raises DeviceError.
    """
    for address in input_addresses(psbt, _WIDEST_READER):
        if any(fingerprint in (None, origin.fingerprint) for origin in address.origins.values()):
            return address
    whose = f" of wallet {fingerprint.hex().upper()}" if fingerprint else ""
    raise DeviceError(f"no input has both a key path{whose} and the coin that it spends")


def assumed_wallets(address: Address, name: str) -> list[Wallet]:
    """The multisig wallet that an address implies, if any, as if it were enrolled by this name."""
    script = address.witness_script or address.redeem_script
    if not is_multisig(script):
        return []
    form = classify(address.script)
    if form is Form.P2SH and address.witness_script:
        form = Form.P2SH_P2WSH
    pubkeys = sorted(address.origins, key=script.find)
    origins = [address.origins[pubkey] for pubkey in pubkeys]
    keys = tuple(AccountKey(Origin(fingerprint, path[:-2]), None) for fingerprint, path in origins)
    return [Wallet(name, Descriptor(form, keys, quorum(script)[0], pubkeys == sorted(pubkeys)))]


def review_as(
    address: Address,
    psbt: bytes,
    chain: Chain,
    wallet_name: str,
    fingerprint: bytes | None = None,
    *,
    firmware: Firmware = DEFAULT_FIRMWARE,
) -> Review:
    """As the device that owns this address would review a PSBT.

    Raises DeviceError or NotModelled.
    """
    fingerprint = fingerprint or address.first_origin.fingerprint
    wallets = assumed_wallets(address, wallet_name)
    return review_psbt(psbt, fingerprint, chain, wallets, firmware=firmware)


def chain_of_path(path: paths.Path) -> Chain | None:
    """The chain that a path's BIP-44 coin type names."""
    return _COIN_TYPES.get(path[1:2])


def is_of_chain(address: str, chain: Chain) -> bool:
    """Whether a device on this chain writes an address just so."""
    return address_of(script_of(address) or b"", chain) == address


def likely_chain(policy: Policy) -> Chain:
    """From the coin type in its paths, or else from most of its addresses, or else testnet."""
    for pattern in (*policy.msg_paths, *policy.share_xpubs, *policy.share_addrs):
        if not pattern.startswith("m/"):
            continue
        if chain := chain_of_path(paths.parse(pattern.replace("*", "9"))):
            return chain
    listed = [address for rule in policy.rules for address in rule.whitelist]
    votes = Counter(chain for address in listed for chain in CHAINS if is_of_chain(address, chain))
    return votes.most_common(1)[0][0] if votes else "XTN"
