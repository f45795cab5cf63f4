"""A small payout service. Its one hard rule: never build again what may have been signed."""

from collections.abc import Callable
from enum import Enum, auto

from ckbunker_client import BunkerClient, Credential, SignStatus

UNATTENDED_SATS = 10_000


class Payout(Enum):
    PAID = auto()
    DECLINED = auto()
    """The policy said no. Asking again only uses up the device's 100 refusals."""
    RETRY_LATER = auto()
    """Nothing was signed."""
    NEEDS_A_HUMAN = auto()
    """It may have been signed, and even broadcast: look at the chain first."""


class PayoutService:
    def __init__(
        self, client: BunkerClient, build_psbt: Callable[[int], bytes], approver: Credential
    ) -> None:
        self._client, self._build_psbt, self._approver = client, build_psbt, approver
        self.payouts: dict[str, Payout] = {}

    async def pay(self, invoice: str, sats: int) -> Payout:
        if self.payouts.get(invoice, Payout.RETRY_LATER) is not Payout.RETRY_LATER:
            return self.payouts[invoice]
        self.payouts[invoice] = (
            Payout.NEEDS_A_HUMAN
        )  # first, in case we die; a real service stores this on disk
        auth = [self._approver] if sats > UNATTENDED_SATS else []
        result = await self._client.submit_psbt(
            self._build_psbt(sats), auth=auth, finalize=True, broadcast=True
        )
        if result.status is SignStatus.SIGNED and result.broadcast:
            self.payouts[invoice] = Payout.PAID
        elif result.status is SignStatus.REJECTED:
            self.payouts[invoice] = Payout.DECLINED
        elif not result.may_have_signed:
            self.payouts[invoice] = Payout.RETRY_LATER
        return self.payouts[invoice]
