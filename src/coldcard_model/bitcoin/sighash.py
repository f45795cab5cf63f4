"""The three signature hashes: legacy, BIP-143 and BIP-341's key path.

No firmware signs with SIGHASH_NONE, so the outputs are always all of them or a single one.
"""

from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256

from .chain import hash256
from .transaction import Malformed, Transaction, TxOut, compact, require, sized, uint32

SIGHASH_DEFAULT = 0
SIGHASH_ALL = 1
SIGHASH_NONE = 2
SIGHASH_SINGLE = 3
ANYONECANPAY = 0x80

_NO_HASH = bytes(32)
_BLANK_OUTPUT = TxOut(-1, b"").encode()
_TAP_SIGHASH = sha256(b"TapSighash").digest() * 2


def outputs_flag(flag: int) -> int:
    """The part of a sighash flag that says which outputs are signed."""
    return flag & ~ANYONECANPAY


class Sighashes:
    """The digests of one transaction's inputs. Each method raises Malformed.

    `spent` has each input's coin, or None. With `mixed_up`, BIP-143 and BIP-341 keep their hashes
    of the whole transaction in one place, and each takes the other's for its own.
    """

    def __init__(self, tx: Transaction, spent: Sequence[TxOut | None], mixed_up: bool) -> None:
        self._tx = tx
        self._spent = spent
        self._version = uint32(tx.version)
        self._locktime = uint32(tx.locktime)
        self._outputs = b"".join(map(TxOut.encode, tx.outputs))
        self._outpoints = b"".join([txin.outpoint for txin in tx.inputs])
        self._sequences = b"".join([uint32(txin.sequence) for txin in tx.inputs])
        self._segwit_hashes: dict[str, bytes] = {}
        self._taproot_hashes = self._segwit_hashes if mixed_up else {}

    def legacy(self, index: int, script_code: bytes, flag: int) -> bytes:
        """The digest of an input without a witness."""
        others = self._blank_inputs
        outputs = compact(len(self._tx.outputs)) + self._outputs
        if outputs_flag(flag) == SIGHASH_SINGLE:
            others = [blank[:-4] + bytes(4) for blank in others]
            outputs = compact(index + 1) + _BLANK_OUTPUT * index + self._output_at(index)
        inputs = [self._tx.inputs[index].encode(script_code)]
        if not flag & ANYONECANPAY:
            inputs = [*others[:index], *inputs, *others[index + 1 :]]
        parts = [self._version, compact(len(inputs)), *inputs, outputs, self._locktime]
        return hash256(b"".join([*parts, uint32(flag)]))

    def segwit(self, index: int, script_code: bytes, flag: int) -> bytes:
        """The digest of a version 0 witness input."""
        hashes = self._segwit_hashes
        if flag != SIGHASH_ALL:
            hashes = self._segwit_hashes_for(index, flag)
        elif "outpoints" not in hashes:
            hashes |= self._segwit_hashes_for(index, flag)
        txin = self._tx.inputs[index]
        parts = (
            self._version,
            hashes.get("outpoints", _NO_HASH),
            hashes.get("sequences", _NO_HASH),
            txin.outpoint,
            sized(script_code),
            self._coin(index).sats.to_bytes(8, "little"),
            uint32(txin.sequence),
            hashes.get("outputs", _NO_HASH),
            self._locktime,
            uint32(flag),
        )
        return hash256(b"".join(parts))

    def taproot(self, index: int, flag: int) -> bytes:
        """The digest of a key-path spend."""
        if flag & ANYONECANPAY:
            txin = self._tx.inputs[index]
            every_input = b""
            this_input = txin.outpoint + self._coin(index).encode() + uint32(txin.sequence)
        else:
            every_input = self._taproot_inputs()
            this_input = uint32(index)
        every_output = this_output = b""
        if outputs_flag(flag) == SIGHASH_SINGLE:
            this_output = sha256(self._output_at(index)).digest()
        else:
            every_output = self._taproot_outputs()
        header = bytes([0, flag]) + self._version + self._locktime
        message = header + every_input + every_output + b"\0" + this_input + this_output
        return sha256(_TAP_SIGHASH + message).digest()

    def _segwit_hashes_for(self, index: int, flag: int) -> dict[str, bytes]:
        single = outputs_flag(flag) == SIGHASH_SINGLE
        hashes = {"outputs": hash256(self._output_at(index) if single else self._outputs)}
        if not flag & ANYONECANPAY:
            hashes["outpoints"] = hash256(self._outpoints)
            if not single:
                hashes["sequences"] = hash256(self._sequences)
        return hashes

    def _taproot_inputs(self) -> bytes:
        hashes = self._taproot_hashes
        if "coins" not in hashes:
            coins = [self._coin(index) for index in range(len(self._spent))]
            amounts = b"".join([coin.sats.to_bytes(8, "little") for coin in coins])
            scripts = b"".join([sized(coin.script) for coin in coins])
            hashes["coins"] = sha256(amounts).digest() + sha256(scripts).digest()
            hashes["outpoints"] = sha256(self._outpoints).digest()
            hashes["sequences"] = sha256(self._sequences).digest()
        return hashes["outpoints"] + hashes["coins"] + hashes["sequences"]

    def _taproot_outputs(self) -> bytes:
        if "outputs" not in self._taproot_hashes:
            self._taproot_hashes["outputs"] = sha256(self._outputs).digest()
        return self._taproot_hashes["outputs"]

    def _coin(self, index: int) -> TxOut:
        coin = self._spent[index]
        if coin is None:
            raise Malformed(f"a Taproot signature covers every coin, and input {index} has none")
        return coin

    def _output_at(self, index: int) -> bytes:
        require(index < len(self._tx.outputs), f"SIGHASH_SINGLE input {index} has no output")
        return self._tx.outputs[index].encode()

    @cached_property
    def _blank_inputs(self) -> list[bytes]:
        return [txin.encode(b"") for txin in self._tx.inputs]
