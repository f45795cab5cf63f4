"""The fake's engine without a seed: loading a policy file, and judging a PSBT by what it says of itself."""

from collections import Counter
from typing import Any

from coldcard_model.bitcoin import paths
from coldcard_model.bitcoin import psbt as container
from coldcard_model.bitcoin.chain import CHAINS, Chain, Form, address_of, classify, script_of
from coldcard_model.bitcoin.multisig import Wallet, is_multisig, quorum
from coldcard_model.errors import DeviceError
from coldcard_model.policy.loader import load_policy
from coldcard_model.policy.policy import Policy
from coldcard_model.review.findings import Review, read_origin
from coldcard_model.review.inputs import spent_output
from coldcard_model.review.review import review
from fake_bunker.builders.accounts import Address
from fake_bunker.builders.policies import names_in


def load(document: dict[str, Any]) -> Policy:
    """Raises PolicyError. The users and wallets that it names are taken to exist."""
    return load_policy(document, *names_in(document))


def first_address(psbt: bytes, fingerprint: bytes | None = None) -> Address:
    """The address of the first input with a key path, or with that fingerprint. Raises DeviceError."""
    parsed = container.parse(psbt)
    for fields, txin in zip(parsed.inputs, parsed.tx.inputs, strict=True):
        origins = {
            key: read_origin(value)
            for key, value in container.entries(fields, container.IN_PATH).items()
        }
        wanted = any(fingerprint in (None, origin.fingerprint) for origin in origins.values())
        if wanted and (spent := spent_output(fields, txin.outpoint)):
            redeem, witness = (
                fields.get(container.IN_REDEEM, b""),
                fields.get(container.IN_WITNESS, b""),
            )
            return Address(spent.script, redeem, witness, origins)
    whose = f" of wallet {fingerprint.hex().upper()}" if fingerprint else ""
    raise DeviceError(f"no input has both a key path{whose} and the coin that it spends")


def assumed_wallets(address: Address, name: str) -> list[Wallet]:
    """The multisig wallet that an address implies, if any, as if it were enrolled under this name."""
    script = address.witness_script or address.redeem_script
    if not is_multisig(script):
        return []
    wrapped = classify(address.script) is Form.P2SH and address.witness_script
    cosigners: dict[bytes, tuple[paths.Path, bytes | None]] = {}
    for fingerprint, path in address.origins.values():
        cosigners[fingerprint] = path[:-2], None
    return [
        Wallet(
            name,
            Form.P2SH_P2WSH if wrapped else classify(address.script),
            quorum(script)[0],
            cosigners,
        )
    ]


def review_as(
    address: Address, psbt: bytes, chain: Chain, wallet_name: str, fingerprint: bytes | None = None
) -> Review:
    """As the device that owns this address would review it. Raises DeviceError."""
    fingerprint = fingerprint or address.first_origin.fingerprint
    return review(psbt, fingerprint, chain, assumed_wallets(address, wallet_name))


def chain_of_path(path: paths.Path) -> Chain | None:
    """By the BIP-44 coin type."""
    chains: dict[paths.Path, Chain] = {(paths.HARDENED,): "BTC", (paths.HARDENED + 1,): "XTN"}
    return chains.get(path[1:2])


def is_of_chain(address: str, chain: Chain) -> bool:
    return address_of(script_of(address) or b"", chain) == address


def likely_chain(policy: Policy) -> Chain:
    """From the coin type in its paths, or else from most of its addresses, or else testnet."""
    for pattern in (*policy.msg_paths, *policy.share_xpubs, *policy.share_addrs):
        if pattern.startswith("m/") and (
            chain := chain_of_path(paths.parse(pattern.replace("*", "9")))
        ):
            return chain
    listed = [address for rule in policy.rules for address in rule.whitelist]
    votes = Counter(chain for address in listed for chain in CHAINS if is_of_chain(address, chain))
    return votes.most_common(1)[0][0] if votes else "XTN"
