"""Wallets seen from outside: the addresses that a PSBT spends from and sends change to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from embit import base58, bip39
from embit.descriptor import Descriptor

from coldcard_model.bitcoin import paths
from coldcard_model.bitcoin.chain import Chain, Form
from coldcard_model.bitcoin.keys import Keyring
from coldcard_model.bitcoin.multisig import Origin, Wallet

from ..settings import MNEMONIC

SingleForm = Literal["p2wpkh", "p2sh-p2wpkh", "p2pkh", "p2tr"]
MultisigForm = Literal["p2wsh", "p2sh-p2wsh", "p2sh"]

_PURPOSES = {"p2wpkh": 84, "p2sh-p2wpkh": 49, "p2pkh": 44, "p2tr": 86}
_TEMPLATES = {
    Form.P2WPKH: "wpkh({})",
    Form.P2SH_P2WPKH: "sh(wpkh({}))",
    Form.P2PKH: "pkh({})",
    Form.P2TR: "tr({})",
    Form.P2WSH: "wsh(sortedmulti({}))",
    Form.P2SH_P2WSH: "sh(wsh(sortedmulti({})))",
    Form.P2SH: "sh(sortedmulti({}))",
}


class Address(NamedTuple):
    """What a PSBT must say of one address of the wallet."""

    script: bytes
    redeem_script: bytes
    witness_script: bytes
    origins: dict[bytes, Origin]

    @property
    def first_origin(self) -> Origin:
        return next(iter(self.origins.values()))


Account = Callable[[bool, int], Address]
"""The address for (is it change, index)."""


@dataclass(frozen=True)
class DescriptorAccount:
    descriptor: str

    def __call__(self, change: bool, index: int) -> Address:
        return _address(self.descriptor, change, index)


@lru_cache(maxsize=32)
def parse_descriptor(text: str) -> Descriptor:
    return Descriptor.from_string(text)


@lru_cache(maxsize=256)
def _address(text: str, change: bool, index: int) -> Address:
    whole = parse_descriptor(text)
    one = whole.derive(index, min(change, whole.num_branches - 1))
    redeem, witness = (
        script.data if script else b"" for script in (one.redeem_script(), one.witness_script())
    )
    origins = {
        key.xonly() if one.is_taproot else key.sec(): Origin(key.fingerprint, tuple(key.derivation))
        for key in one.keys
    }
    return Address(one.script_pubkey().data, redeem, witness, origins)


def single_descriptor(keys: Keyring, chain: Chain, form: SingleForm) -> str:
    path = paths.parse(f"m/{_PURPOSES[form]}h/{int(chain != 'BTC')}h/0h")
    return _TEMPLATES[Form(form)].format(_key(keys.fingerprint, path, keys.xpub(path, chain)))


def multisig_descriptor(wallet: Wallet) -> str:
    keys = [
        _key(mark, path, base58.encode_check(xpub))
        for mark, (path, xpub) in wallet.cosigners.items()
    ]
    return _TEMPLATES[wallet.form].format(",".join([str(wallet.threshold), *keys]))


def multisig_setup(
    name: str = "vault",
    form: MultisigForm = "p2wsh",
    threshold: int = 2,
    signers: int = 3,
    *,
    chain: Chain = "XTN",
    mnemonic: str = MNEMONIC,
) -> str:
    """A Coldcard set-up file for the given seed and invented cosigners."""
    derivation = f"m/48h/{int(chain != 'BTC')}h/0h/2h"
    keyrings = [Keyring(mnemonic), *map(stranger, range(1, signers))]
    lines = [
        f"Name: {name}",
        f"Policy: {threshold} of {signers}",
        f"Derivation: {derivation}",
        f"Format: {form}",
    ]
    lines += [
        f"{keys.fingerprint.hex().upper()}: {keys.xpub(paths.parse(derivation), chain)}"
        for keys in keyrings
    ]
    return "\n".join(lines) + "\n"


def stranger(number: int = 1) -> Keyring:
    """A public seed that is not the test wallet's."""
    return Keyring(bip39.mnemonic_from_bytes(bytes([number]) * 16))


def _key(fingerprint: bytes, path: paths.Path, xpub: str) -> str:
    return f"[{fingerprint.hex()}{paths.show(path)[1:]}]{xpub}/<0;1>/*"
