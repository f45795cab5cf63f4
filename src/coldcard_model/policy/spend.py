"""A transaction as a policy sees it. One can be written down without building a PSBT."""

from collections.abc import Sequence
from typing import NamedTuple

from ..bitcoin.messages import BadSignature


class Coin(NamedTuple):
    """An input."""

    sats: int | None
    """None if the PSBT does not say."""
    ours: bool = True
    """One of its keys claims the device's fingerprint."""


class Payout(NamedTuple):
    """An output."""

    sats: int
    address: str = ""
    """As the device writes it, or the script in hex if it has no address."""
    change: bool = False
    ours: bool = False
    """One of its keys claims the device's fingerprint. That alone does not make it change."""
    attester: str | BadSignature | None = None
    """The address that vouches for it."""


class Spend(NamedTuple):
    """What the rules read."""

    inputs: Sequence[Coin]
    outputs: Sequence[Payout]
    wallet: str | None = None
    """The name of the enrolled wallet that it spends from."""
    warnings: int = 0

    @property
    def sats_sent(self) -> int:
        """What the caps count: every output but change, and not the fee."""
        return _sats_sent(self.outputs)


def _sats_sent(outputs: Sequence[Payout]) -> int:
    return sum([payout.sats for payout in outputs if not payout.change])
