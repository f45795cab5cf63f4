"""A stand-in for the block explorer through which CKBunker broadcasts.

It checks only the coins that it knows: those that were funded, and what became of them. Any other
coin is taken to be invented, and passes. It checks no signature and no fee rate.
"""

from collections import deque
from random import Random

from coldcard_model import (
    FINAL_SEQUENCE,
    Chain,
    Transaction,
    TxIn,
    TxOut,
    address_of,
    read_body,
    script_of,
    txid_of,
    uint32,
)

_KEPT_BROADCASTS = 1000
_MAX_SATS = 21_000_000 * 100_000_000
_TXID_SIZE = 32

# Bitcoin Core's words, which an explorer passes on.
_MISSING_OR_SPENT = "bad-txns-inputs-missingorspent"
_PAYS_TOO_MUCH = "bad-txns-in-belowout"


class BroadcastRefused(Exception):
    """The explorer did not take a transaction. The text is its reason."""


class Explorer:
    """Known coins, and the transactions that were broadcast."""

    def __init__(self, chain: Chain, random: Random) -> None:
        self.broadcasts: deque[bytes] = deque(maxlen=_KEPT_BROADCASTS)
        self._chain = chain
        self._random = random
        self._known_txids: set[bytes] = set()
        self._unspent: dict[bytes, int] = {}
        """Sats by outpoint."""

    def fund(self, address: str, sats: int) -> bytes:
        """A new transaction whose only output pays the address. Raises ValueError."""
        script = script_of(address)
        if script is None:
            raise ValueError(f"{address!r} is not an address")
        if address_of(script, self._chain) not in (address, address.lower()):
            raise ValueError(f"{address} is not an address of the fake's chain, {self._chain}")
        if type(sats) is not int or not 1 <= sats <= _MAX_SATS:
            raise ValueError(f"sats must be a whole number from 1 to {_MAX_SATS:,}")
        source = TxIn(self._random.randbytes(_TXID_SIZE) + uint32(0), b"", FINAL_SEQUENCE)
        outputs = [TxOut(sats, script)]
        funding = Transaction(2, [source], outputs, 0).encode()
        self._add_coins(txid_of(funding), outputs)
        return funding

    def broadcast(self, transaction: bytes) -> str:
        """Take a final transaction and give its id. Raises BroadcastRefused."""
        txid = txid_of(transaction)
        if txid not in self._known_txids:  # the same transaction again is no double spend
            self._spend_coins(txid, transaction)
        self.broadcasts.append(transaction)
        return txid[::-1].hex()

    def _spend_coins(self, txid: bytes, transaction: bytes) -> None:
        inputs, outputs, _ = read_body(transaction)
        outpoints = [txin.outpoint for txin in inputs]
        known = [each for each in outpoints if each[:_TXID_SIZE] in self._known_txids]
        if not known:
            return
        if len(self._unspent.keys() & known) < len(known):
            raise BroadcastRefused(_MISSING_OR_SPENT)
        sats_in = sum(self._unspent[outpoint] for outpoint in known)
        sats_out = sum(txout.sats for txout in outputs)
        if known == outpoints and sats_in < sats_out:
            raise BroadcastRefused(_PAYS_TOO_MUCH)
        for outpoint in known:
            del self._unspent[outpoint]
        self._add_coins(txid, outputs)

    def _add_coins(self, txid: bytes, outputs: list[TxOut]) -> None:
        self._known_txids.add(txid)
        for index, txout in enumerate(outputs):
            self._unspent[txid + uint32(index)] = txout.sats
