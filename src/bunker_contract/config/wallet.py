"""The wallet under test, as far as it can be known without its seed."""

from dataclasses import dataclass

from embit.base import EmbitError
from embit.networks import NETWORKS

from coldcard_model.bitcoin import paths
from coldcard_model.bitcoin.chain import Chain
from coldcard_model.review.findings import Review
from fake_bunker.builders.accounts import Account, Address, DescriptorAccount, parse_descriptor

from ..analysis import offline


@dataclass(frozen=True)
class WatchedWallet:
    account: Account
    chain: Chain
    name: str
    """What the device calls it, if it is multisig."""

    @property
    def fingerprints(self) -> list[str]:
        return [
            origin.fingerprint.hex().upper() for origin in self.account(False, 0).origins.values()
        ]

    def review(self, psbt: bytes) -> Review:
        """Raises DeviceError."""
        return offline.review_as(self.account(False, 0), psbt, self.chain, self.name)

    def pubkey_at(self, path: paths.Path, fingerprint: str) -> bytes | None:
        """None where it cannot be derived from public keys."""
        if isinstance(self.account, DescriptorAccount):
            for key in parse_descriptor(self.account.descriptor).keys:
                base, below = path[: len(key.origin.derivation)], path[len(key.origin.derivation) :]
                ours = (
                    key.fingerprint.hex().upper() == fingerprint
                    and list(base) == key.origin.derivation
                )
                if ours and not any(step & paths.HARDENED for step in below):
                    return bytes(key.key.derive(list(below)).sec())
        known = self.account(False, 0).origins.items()
        return next(
            (key for key, origin in known if origin == (bytes.fromhex(fingerprint), path)), None
        )


def descriptor_account(text: str) -> tuple[Account, Chain]:
    """Raises ValueError, without quoting the text: it might hold a private key."""
    text = "".join(text.split())
    try:
        descriptor = parse_descriptor(text)
        usable = all(key.is_extended and key.origin for key in descriptor.keys)
        private = any(key.is_private for key in descriptor.keys)
        account = DescriptorAccount(text)
        account(True, 0)
    except (EmbitError, ValueError, IndexError, TypeError, AttributeError, RecursionError):
        raise ValueError(
            "not a descriptor such as wpkh([fingerprint/84h/0h/0h]xpub…/<0;1>/*); is it cut short?"
        ) from None
    if private:
        raise ValueError("it holds a private key; export the public descriptor")
    if descriptor.is_taproot:
        raise ValueError("this firmware cannot spend taproot")
    if not usable:
        raise ValueError("every key must be an xpub with its [fingerprint/path] in front")
    return account, "BTC" if descriptor.keys[0].key.version in NETWORKS["main"].values() else "XTN"


def single_address_account(address: Address) -> Account:
    """Enough for probes: they spend invented coins from, and send change to, the one address that a PSBT revealed."""
    return lambda change, index: address
