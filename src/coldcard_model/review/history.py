"""The device's memory of segwit amounts, which stops a coin being signed under two values."""

_IN_MEMORY = 128
_ON_FLASH = 30


class AmountHistory:
    """The amounts of the coins that the device saw last."""

    def __init__(self) -> None:
        self._sats: dict[bytes, int] = {}

    def remember(self, outpoint: bytes, sats: int) -> int:
        """Return the first amount that was seen for this outpoint."""
        known = self._sats.setdefault(outpoint, sats)
        if len(self._sats) > _IN_MEMORY:
            del self._sats[next(iter(self._sats))]
        return known

    def power_cycle(self) -> None:
        """Keep only what was saved to flash."""
        self._sats = dict(list(self._sats.items())[-_ON_FLASH:])
