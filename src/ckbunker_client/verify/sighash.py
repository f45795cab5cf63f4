"""What a signature signs: the legacy hash, BIP-143's, and BIP-341's for the key path.

What all inputs share is hashed once, so a transaction costs time in proportion to its size.
"""

from functools import cached_property
from hashlib import sha256

from .transaction import Transaction, TxIn, TxOut, compact_size, hash256, sized

DEFAULT = 0x00
ALL = 0x01
NONE = 0x02
SINGLE = 0x03
ANYONECANPAY = 0x80

_FLAGS = {base | anyone for base in (ALL, NONE, SINGLE) for anyone in (0, ANYONECANPAY)}
_TAP_SIGHASH_TAG = sha256(b"TapSighash").digest() * 2
_NO_HASH = bytes(32)
_NO_OUTPUT = TxOut(b"\xff" * 8, b"")


class SignatureHashes:
    """The digests of one transaction. Each raises ValueError if no sound signature can exist."""

    def __init__(self, tx: Transaction, coins: list[TxOut | None]) -> None:
        self._tx = tx
        self._coins = coins

    def legacy(self, index: int, script_code: bytes, flag: int) -> bytes:
        """For an input that is not segwit."""
        base, anyone_can_pay = self._read_flag(index, flag)
        inputs = self._tx.inputs
        outputs = self._tx.outputs
        if base == ALL and not anyone_can_pay:
            at = self._first_script_at + 41 * index
            message = self._blank[:at] + sized(script_code) + self._blank[at + 1 :]
            return hash256(message + flag.to_bytes(4, "little"))

        if base == NONE:
            outputs = []
        elif base == SINGLE:
            outputs = [_NO_OUTPUT] * index + [outputs[index]]
        if anyone_can_pay:
            inputs = [inputs[index]]
            scripts = [script_code]
        else:
            inputs = [TxIn(txin.outpoint, bytes(4)) for txin in inputs]
            inputs[index] = self._tx.inputs[index]
            scripts = [b""] * len(inputs)
            scripts[index] = script_code
        message = self._tx._replace(inputs=inputs, outputs=outputs).encode(scripts)
        return hash256(message + flag.to_bytes(4, "little"))

    def segwit(self, index: int, script_code: bytes, amount: bytes, flag: int) -> bytes:
        """BIP-143, for a witness program of version 0."""
        base, anyone_can_pay = self._read_flag(index, flag)
        outpoints, sequences, outputs = self._segwit_hashes
        if anyone_can_pay:
            outpoints = _NO_HASH
        if flag != ALL:
            sequences = _NO_HASH
        if base == NONE:
            outputs = _NO_HASH
        elif base == SINGLE:
            outputs = hash256(self._tx.outputs[index].encode())
        txin = self._tx.inputs[index]
        parts = (
            self._tx.version,
            outpoints,
            sequences,
            txin.outpoint,
            sized(script_code),
            amount,
            txin.sequence,
            outputs,
            self._tx.locktime,
            flag.to_bytes(4, "little"),
        )
        return hash256(b"".join(parts))

    def taproot(self, index: int, coin: TxOut, flag: int) -> bytes:
        """BIP-341, for the key path with no annex."""
        base, anyone_can_pay = self._read_flag(index, flag or ALL)
        epoch = spend_type = b"\0"
        outpoints, sequences, outputs = self._shared_hashes
        parts = [_TAP_SIGHASH_TAG, epoch, bytes([flag]), self._tx.version, self._tx.locktime]
        if not anyone_can_pay:
            parts += outpoints, self._amounts_and_scripts, sequences
        if base == ALL:
            parts.append(outputs)
        parts.append(spend_type)
        if anyone_can_pay:
            txin = self._tx.inputs[index]
            parts += txin.outpoint, coin.encode(), txin.sequence
        else:
            parts.append(index.to_bytes(4, "little"))
        if base == SINGLE:
            parts.append(sha256(self._tx.outputs[index].encode()).digest())
        return sha256(b"".join(parts)).digest()

    def _read_flag(self, index: int, flag: int) -> tuple[int, int]:
        if flag not in _FLAGS:
            raise ValueError(f"{flag:#x} is not a sighash type")
        base = flag & ~ANYONECANPAY
        if base == SINGLE and index >= len(self._tx.outputs):
            raise ValueError("SIGHASH_SINGLE has no output to sign")
        return base, flag & ANYONECANPAY

    @cached_property
    def _blank(self) -> bytes:
        """The transaction with empty scripts, so that each input takes 41 bytes."""
        return self._tx.encode([b""] * len(self._tx.inputs))

    @cached_property
    def _first_script_at(self) -> int:
        return len(self._tx.version + compact_size(len(self._tx.inputs))) + 36

    @cached_property
    def _shared_hashes(self) -> list[bytes]:
        """Of all outpoints, all sequences and all outputs."""
        outpoints = [txin.outpoint for txin in self._tx.inputs]
        sequences = [txin.sequence for txin in self._tx.inputs]
        outputs = [txout.encode() for txout in self._tx.outputs]
        return [sha256(b"".join(parts)).digest() for parts in (outpoints, sequences, outputs)]

    @cached_property
    def _segwit_hashes(self) -> list[bytes]:
        """BIP-143 hashes each of them a second time."""
        return [sha256(digest).digest() for digest in self._shared_hashes]

    @cached_property
    def _amounts_and_scripts(self) -> bytes:
        amounts = sha256()
        scripts = sha256()
        for index, coin in enumerate(self._coins):
            if coin is None:
                raise ValueError(f"Taproot signs every coin, and that of input {index} is missing")
            amounts.update(coin.amount)
            scripts.update(sized(coin.script))
        return amounts.digest() + scripts.digest()
