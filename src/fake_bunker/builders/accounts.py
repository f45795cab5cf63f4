"""Wallets seen from outside: the addresses that a PSBT spends from and sends change to."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal

from embit import bip39

from coldcard_model import (
    DEFAULT_FIRMWARE,
    AccountKey,
    Chain,
    Descriptor,
    DescriptorFault,
    Form,
    Importer,
    Keyring,
    Origin,
    Wallet,
    firmware_named,
    paths,
    read_expression,
    without_checksum,
)
from coldcard_model import Address as Address

MNEMONIC = "abandon " * 11 + "about"
"""The public BIP-39 test wallet."""

SingleForm = Literal["p2wpkh", "p2sh-p2wpkh", "p2pkh", "p2tr"]
MultisigForm = Literal["p2wsh", "p2sh-p2wsh", "p2sh"]

Account = Callable[[bool, int], Address]
"""The address for (is it change, index)."""

_PURPOSES = {"p2wpkh": 84, "p2sh-p2wpkh": 49, "p2pkh": 44, "p2tr": 86}


@dataclass(frozen=True)
class DescriptorAccount:
    """The account of any output descriptor. Calling it raises ValueError if that is not one."""

    descriptor: str

    def __call__(self, change: bool, index: int) -> Address:
        """The receiving or change address with this index."""
        return _account(self.descriptor)(change, index)


def single_descriptor(keys: Keyring, chain: Chain, form: SingleForm) -> str:
    """The descriptor of a seed's first account of this kind (BIP-44, 49, 84 or 86)."""
    key = _account_key(keys, f"m/{_PURPOSES[form]}h/{_coin_type(chain)}h/0h", chain)
    return str(Descriptor(Form(form), (key,)))


def multisig_descriptor(wallet: Wallet) -> str:
    """The descriptor of an enrolled wallet."""
    return str(wallet.descriptor)


def multisig_setup(
    name: str = "vault",
    form: MultisigForm = "p2wsh",
    threshold: int = 2,
    signers: int = 3,
    *,
    chain: Chain = "XTN",
    mnemonic: str = MNEMONIC,
    firmware: str = DEFAULT_FIRMWARE.release,
) -> str:
    """What to enrol for a wallet of the given seed and invented cosigners.

    That is a Coldcard set-up file or, for a `firmware` that takes none, a descriptor in JSON.
    """
    derivation = f"m/48h/{_coin_type(chain)}h/0h/2h"
    keyrings = [Keyring(mnemonic), *map(stranger, range(1, signers))]
    keys = tuple(_account_key(keyring, derivation, chain) for keyring in keyrings)
    if firmware_named(firmware).psbt.importer is Importer.DESCRIPTOR:
        return json.dumps({"name": name, "desc": str(Descriptor(Form(form), keys, threshold))})
    lines = [
        f"Name: {name}",
        f"Policy: {threshold} of {signers}",
        "Derivation: " + derivation.replace("h", "'"),
        f"Format: {form}",
        *(f"{key.origin.fingerprint.hex().upper()}: {key.xpub}" for key in keys),
    ]
    return "\n".join(lines) + "\n"


def stranger(number: int = 1) -> Keyring:
    """A public seed that is not the test wallet's."""
    return Keyring(bip39.mnemonic_from_bytes(bytes([number]) * 16))


def _coin_type(chain: Chain) -> int:
    return int(chain != "BTC")


def _account_key(keys: Keyring, derivation: str, chain: Chain) -> AccountKey:
    path = paths.parse(derivation)
    return AccountKey(Origin(keys.fingerprint, path), keys.extended_key(path, chain))


@lru_cache(maxsize=32)
def _account(text: str) -> Account:
    """The model derives the wallets that it knows, and the much slower embit does the rest."""
    try:
        body = without_checksum(text)
    except DescriptorFault:
        raise ValueError("the descriptor's checksum is wrong") from None
    expression = read_expression(body)
    if expression and all(key.steps for key in expression.keys):
        with suppress(DescriptorFault):
            return expression.resolve().address
    from embit.base import EmbitError
    from embit.descriptor import Descriptor as AnyDescriptor

    try:
        return partial(_any_address, AnyDescriptor.from_string(body))
    except EmbitError:
        raise ValueError("this is not a descriptor") from None


def _any_address(descriptor: Any, change: bool, index: int) -> Address:
    derived = descriptor.derive(index, min(change, descriptor.num_branches - 1))
    scripts = (derived.redeem_script(), derived.witness_script())
    redeem_script, witness_script = (script.data if script else b"" for script in scripts)
    origins = {}
    for key in derived.keys:
        pubkey = key.xonly() if derived.is_taproot else key.sec()
        origins[pubkey] = Origin(key.fingerprint or bytes(4), tuple(key.derivation))
    return Address(derived.script_pubkey().data, redeem_script, witness_script, origins)
