"""Addresses as a device meets them, and the ordinary payment to one."""

from coldcard_model import CHAINS, Coin, Firmware, Payout, Spend, script_of

from ..offline import is_of_chain

_BECH32_STARTS = ("bc1", "tb1", "bcrt1")
_TAPROOT_STARTS = tuple(start + "p" for start in _BECH32_STARTS)
_NO_CHANGE = Payout(0, change=True, ours=True)
_EMPTY_COINS = (Coin(0), Coin(0))
_SELF_TRANSFER = Spend((Coin(1), *_EMPTY_COINS), (_NO_CHANGE._replace(sats=1), _NO_CHANGE))


def as_rendered(address: str) -> str:
    """In the spelling that the device compares with a whitelist."""
    lowered = address.lower()
    return lowered if lowered.startswith(_BECH32_STARTS) else address


def is_strange(address: str, firmware: Firmware) -> bool:
    """Whether it is a Taproot address to the Mk3, which sees only a script that it does not know.

    Paying that is a warning, and matches no whitelist.
    """
    return not firmware.psbt.pays_taproot and address.startswith(_TAPROOT_STARTS)


def as_script(address: str) -> str:
    """How the device writes an address that is strange to it."""
    return (script_of(address) or b"").hex()


def is_address(text: str) -> bool:
    """Whether the device writes some output in just this way, on any chain."""
    return any(is_of_chain(text, chain) for chain in CHAINS)


def payable(address: str, firmware: Firmware) -> bool:
    """Whether a payment could ever match this entry of a whitelist."""
    return is_address(address) and not is_strange(address, firmware)


def ordinary_payment(sats: int, address: str, wallet: str | None, firmware: Firmware) -> Spend:
    """A payment of which only the amount and the payee are known.

    Its inputs and change are such that it returns nothing to the wallet and follows no pattern. An
    amount of 0 is a transfer to the wallet itself.
    """
    if not sats:
        return _SELF_TRANSFER._replace(wallet=wallet)
    address = as_rendered(address)
    warnings = int(is_strange(address, firmware))
    if warnings:
        address = as_script(address)
    coins = (Coin(sats), *_EMPTY_COINS)
    return Spend(coins, (Payout(sats, address), _NO_CHANGE), wallet, warnings)
