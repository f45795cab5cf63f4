"""Addresses as a device meets them, and the ordinary payment to one."""

from coldcard_model import Coin, Firmware, Payout, Policy, Spend
from coldcard_model.bitcoin.chain import CHAINS

from .offline import is_of_chain

_BECH32_STARTS = ("bc1", "tb1", "bcrt1")
_TAPROOT_STARTS = tuple(start + "p" for start in _BECH32_STARTS)
_NO_CHANGE = Payout(0, change=True, ours=True)
_EMPTY_COINS = (Coin(0), Coin(0))
_SELF_TRANSFER = Spend((Coin(1), *_EMPTY_COINS), (_NO_CHANGE._replace(sats=1), _NO_CHANGE))


def as_rendered(address: str) -> str:
    """In the spelling that the device compares with a whitelist."""
    lowered = address.lower()
    return lowered if lowered.startswith(_BECH32_STARTS) else address


def warns_of(address: str, firmware: Firmware) -> bool:
    """Whether paying this address is a warning, as a Taproot one is on the Mk3."""
    return not firmware.psbt.pays_taproot and address.startswith(_TAPROOT_STARTS)


def is_address(text: str) -> bool:
    """Whether the device writes some output in just this way, on any chain."""
    return any(is_of_chain(text, chain) for chain in CHAINS)


def payable(address: str, policy: Policy) -> bool:
    """Whether a payment could ever match this entry of a whitelist, and not be vetoed."""
    return is_address(address) and (policy.warnings_ok or not warns_of(address, policy.firmware))


def ordinary_payment(sats: int, address: str, wallet: str | None, firmware: Firmware) -> Spend:
    """A payment of which only the amount and the payee are known.

    Its inputs and change are such that it returns nothing to the wallet and follows no pattern. An
    amount of 0 is a transfer to the wallet itself.
    """
    if not sats:
        return _SELF_TRANSFER._replace(wallet=wallet)
    address = as_rendered(address)
    coins = (Coin(sats), *_EMPTY_COINS)
    outputs = (Payout(sats, address), _NO_CHANGE)
    return Spend(coins, outputs, wallet, int(warns_of(address, firmware)))
