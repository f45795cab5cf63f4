"""A payout service whose watch-only BDK wallet builds the PSBTs, and whose bunker signs them.

Its one hard rule: an invoice keeps its PSBT and its coins until that transaction is paid or can
never be. Sending the same PSBT again cannot pay twice; building a new one could.
"""

from base64 import b64decode
from dataclasses import dataclass
from enum import Enum, auto
from itertools import count

import bdkpython as bdk

from ckbunker_client import BunkerClient, SignStatus

SATS_PER_VBYTE = 2


class Payout(Enum):
    """Where an invoice stands."""

    PAID = auto()
    DECLINED = auto()
    """The policy said no. Asking again only uses up the device's 100 refusals."""
    UNSIGNED = auto()
    """Nothing was signed. Try again later."""
    IN_DOUBT = auto()
    """It may be signed, and may be on its way. Look at the chain before trying again."""


@dataclass
class Attempt:
    """The one transaction that may pay an invoice."""

    psbt: bytes
    transaction: bdk.Transaction
    state: Payout = Payout.UNSIGNED


class PayoutService:
    """Pays invoices from one descriptor. A real service would keep its state on disk."""

    def __init__(self, client: BunkerClient, descriptor: str) -> None:
        self._client = client
        self._sightings = count(1)
        self.attempts: dict[str, Attempt] = {}
        self.wallet = bdk.Wallet.create_from_two_path_descriptor(
            bdk.Descriptor(descriptor, bdk.NetworkKind.TEST),
            bdk.Network.TESTNET,
            bdk.Persister.new_in_memory(),
        )

    def deposit_address(self) -> str:
        """A new address of the wallet."""
        return str(self.wallet.reveal_next_address(bdk.KeychainKind.EXTERNAL).address)

    def see(self, raw: bytes) -> None:
        """Take note of a transaction on the chain. A real service gets these from its node."""
        seen = bdk.Transaction(raw)
        sighting = bdk.UnconfirmedTx(tx=seen, last_seen=next(self._sightings))
        self.wallet.apply_unconfirmed_txs([sighting])
        for invoice, attempt in list(self.attempts.items()):
            if _txid(attempt.transaction) == _txid(seen):
                attempt.state = Payout.PAID
            elif attempt.state is Payout.IN_DOUBT and _conflict(attempt.transaction, seen):
                # A real service would wait for the other transaction to be confirmed.
                self._release(attempt)
                del self.attempts[invoice]

    async def pay(self, invoice: str, address: str, sats: int) -> Payout:
        """Pay an invoice, or try its payment again."""
        if invoice not in self.attempts:
            self.attempts[invoice] = self._build(address, sats)
        attempt = self.attempts[invoice]
        if attempt.state in (Payout.PAID, Payout.DECLINED):
            return attempt.state

        never_signed = attempt.state is Payout.UNSIGNED
        attempt.state = Payout.IN_DOUBT  # first, in case this call never returns
        result = await self._client.submit_psbt(attempt.psbt, finalize=True, broadcast=True)
        if result.broadcast and result.transaction:
            self.see(result.transaction)
        elif never_signed and result.status is SignStatus.REJECTED:
            attempt.state = Payout.DECLINED
            self._release(attempt)
        elif never_signed and not result and not result.may_have_signed:
            attempt.state = Payout.UNSIGNED
        return attempt.state

    def _build(self, address: str, sats: int) -> Attempt:
        payee = bdk.Address(address, self.wallet.network()).script_pubkey()
        psbt = (
            bdk.TxBuilder()
            .add_recipient(payee, bdk.Amount.from_sat(sats))
            .fee_rate(bdk.FeeRate.from_sat_per_vb(SATS_PER_VBYTE))
            .finish(self.wallet)
        )
        transaction = psbt.extract_tx()  # unsigned, but a segwit txid does not cover signatures
        for txin in transaction.input():
            self.wallet.lock_outpoint(txin.previous_output)
        return Attempt(b64decode(psbt.serialize()), transaction)

    def _release(self, attempt: Attempt) -> None:
        for txin in attempt.transaction.input():
            self.wallet.unlock_outpoint(txin.previous_output)


def _txid(transaction: bdk.Transaction) -> str:
    return str(transaction.compute_txid())


def _conflict(one: bdk.Transaction, other: bdk.Transaction) -> bool:
    return not _coins(one).isdisjoint(_coins(other))


def _coins(transaction: bdk.Transaction) -> set[tuple[str, int]]:
    outpoints = [txin.previous_output for txin in transaction.input()]
    return {(str(outpoint.txid), outpoint.vout) for outpoint in outpoints}
