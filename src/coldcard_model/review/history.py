"""The device's memory of segwit amounts, which stops a coin being signed under two values."""

from ..bitcoin.chain import Chain, short_coins
from ..errors import DeviceError

_IN_MEMORY = 128
_ON_FLASH = 30


class AmountHistory:
    def __init__(self) -> None:
        self._sats: dict[bytes, int] = {}

    def remember(self, outpoint: bytes, sats: int) -> int:
        """Return the first amount that was seen for this outpoint."""
        known = self._sats.setdefault(outpoint, sats)
        if len(self._sats) > _IN_MEMORY:
            del self._sats[next(iter(self._sats))]
        return known

    def check(self, index: int, outpoint: bytes, sats: int, chain: Chain) -> None:
        if (known := self.remember(outpoint, sats)) != sats:
            claim = f"{short_coins(sats)} {chain}"
            raise DeviceError(
                f"Input#{index}: Expected {short_coins(known)} but PSBT claims {claim}"
            )

    def power_cycle(self) -> None:
        self._sats = dict(list(self._sats.items())[-_ON_FLASH:])
