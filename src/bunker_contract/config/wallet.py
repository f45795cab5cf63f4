"""The wallet under test, as far as it can be known without its seed."""

from dataclasses import dataclass
from functools import cached_property

from coldcard_model import (
    DEFAULT_FIRMWARE,
    Address,
    Chain,
    Descriptor,
    Firmware,
    Form,
    Origin,
    Review,
    Wallet,
    classify,
    paths,
    review_psbt,
)
from fake_bunker import Account, DescriptorAccount

from ..analysis import offline
from .descriptor import read_descriptor


@dataclass(frozen=True)
class WatchedWallet:
    """An account from which probes are built, and on which they are tried offline."""

    account: Account
    chain: Chain
    name: str
    """What the device calls it, if it is multisig."""

    @cached_property
    def _first_address(self) -> Address:
        return self.account(False, 0)

    @cached_property
    def _descriptor(self) -> Descriptor | None:
        if isinstance(self.account, DescriptorAccount):
            return read_descriptor(self.account.descriptor).descriptor
        return None

    @cached_property
    def _enrolled(self) -> list[Wallet]:
        if self._descriptor and self._descriptor.is_multisig:
            return [Wallet(self.name, self._descriptor)]
        return offline.assumed_wallets(self._first_address, self.name)

    @property
    def fingerprints(self) -> list[str]:
        """Those of its signers, as the status writes them."""
        origins = self._first_address.origins.values()
        return [origin.fingerprint.hex().upper() for origin in origins]

    @property
    def is_taproot(self) -> bool:
        """Whether only a firmware with Taproot can spend from it."""
        return classify(self._first_address.script) is Form.P2TR

    @property
    def enrolled_name(self) -> str | None:
        """Its name if it is multisig."""
        return self.name if self._enrolled else None

    def review(self, psbt: bytes, firmware: Firmware = DEFAULT_FIRMWARE) -> Review:
        """As its device would review a PSBT. Raises DeviceError or NotModelled."""
        fingerprint = self._first_address.first_origin.fingerprint
        return review_psbt(psbt, fingerprint, self.chain, self._enrolled, firmware=firmware)

    def pubkey_at(self, path: paths.Path, fingerprint: str) -> bytes | None:
        """A signer's compressed key, or None where it does not follow from the public keys."""
        wanted = Origin(bytes.fromhex(fingerprint), path)
        if self._descriptor:
            for key in self._descriptor.keys:
                below = path[len(key.origin.path) :]
                if key.origin.is_above(wanted) and all(step < paths.HARDENED for step in below):
                    return key.known_xpub.pubkey_at(below)
        for pubkey, origin in self._first_address.origins.items():
            if origin == wanted and len(pubkey) == 33:  # an x-only key has lost its sign
                return pubkey
        return None


def single_address_account(address: Address) -> Account:
    """The account of the one address that a PSBT revealed, which is enough for probes."""
    return lambda change, index: address
