"""Checking what came back against what was sent. Amounts and scripts are always taken from the latter."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

from embit import compact
from embit.base import EmbitError
from embit.hashes import double_sha256, hash160
from embit.script import Script, address_to_scriptpubkey
from embit.transaction import Transaction, TransactionOutput
from embit.util import secp256k1

from ..errors import BunkerError, Cause
from .psbt import Fields, Parsed, number, parse, read_transaction

_PREVIOUS_TX, _WITNESS_UTXO, _SIGHASH, _REDEEM, _WITNESS = b"\0", b"\1", b"\3", b"\4", b"\5"
_SIGNATURE, _KEY_PATH = 2, 6


def signed_psbt(sent: Parsed, data: str, fingerprint: bytes) -> bytes:
    with _reading("a PSBT"):
        returned = parse(b64decode(data, validate=True))
    _require_same(sent.tx, returned.tx)
    added = 0
    for index, (before, after) in enumerate(zip(sent.inputs, returned.inputs, strict=True)):
        old = [key for key in before if key[0] == _SIGNATURE]
        new = {
            key[1:]: value
            for key, value in after.items()
            if key[0] == _SIGNATURE and key not in before
        }
        with _checking(index):
            kept = (_PREVIOUS_TX, _WITNESS_UTXO, _REDEEM, _WITNESS, *old)
            _require(
                all(after.get(key) == before.get(key) for key in kept), "its fields were changed"
            )
            ours = any(
                key[0] == _KEY_PATH and value[:4] == fingerprint for key, value in before.items()
            )
            _require(new or old or not ours, "it is the device's and was not signed")
            for pubkey, signature in new.items():
                coin = _Coin(sent, index)
                _require(
                    coin.is_for(pubkey) and coin.accepts(pubkey, signature),
                    "its signature does not verify",
                )
        added += len(new)
    if not added:
        raise BunkerError(Cause.BAD_SIGNATURE, "the PSBT came back without a new signature")
    return returned.raw


def final_transaction(sent: Parsed, data: str) -> tuple[bytes, str]:
    """The transaction and its id. Every input must be unlocked, not only the device's."""
    with _reading("a transaction"):
        raw = bytes.fromhex(data)
        tx = read_transaction(raw)
        if tx is None:
            raise ValueError
    _require_same(sent.tx, tx)
    for index, txin in enumerate(tx.vin):
        with _checking(index):
            _Coin(sent, index).require_unlocked(
                _pushes(txin.script_sig.data), list(txin.witness.items)
            )
    return raw, tx.txid().hex()


def message_signer(text: str, signature: str, address: str, *, segwit: bool) -> bytes:
    """The public key that signed, which must be the one behind the address."""
    try:
        raw, message = b64decode(signature, validate=True), text.encode()
        digest = double_sha256(
            b"\x18Bitcoin Signed Message:\n" + compact.to_bytes(len(message)) + message
        )
        recovery = raw[0] - (39 if segwit else 31)
        _require(0 <= recovery <= 3, "")  # libsecp256k1 aborts the process on any other value
        recoverable = secp256k1.ecdsa_recoverable_signature_parse_compact(raw[1:], recovery)
        pubkey = bytes(secp256k1.ec_pubkey_serialize(secp256k1.ecdsa_recover(recoverable, digest)))
        script = b"\x00\x14" + hash160(pubkey) if segwit else _p2pkh(hash160(pubkey))
        _require(address_to_scriptpubkey(address).data == script, "")
    except (ValueError, IndexError, AttributeError, EmbitError):
        raise BunkerError(
            Cause.BAD_SIGNATURE, "the signature is not of this message by that address"
        ) from None
    return pubkey


class _Coin:
    """The output that one input spends."""

    def __init__(self, sent: Parsed, index: int) -> None:
        fields = sent.inputs[index]
        spent = _spent_output(fields, sent.tx.vin[index].vout)
        self._tx, self._index, self._sats = sent.tx, index, spent.value
        self._flag = number(fields.get(_SIGHASH, b"\1"))
        self._wrapper: list[bytes] = []
        program: bytes = spent.script_pubkey.data
        if spent.script_pubkey.script_type() == "p2sh":
            wrapped = (
                b"\x00\x20" + sha256(fields[_WITNESS]).digest()
                if _WITNESS in fields
                else fields.get(_REDEEM, b"")
            )
            _require(hash160(wrapped) == program[2:22], "its redeem script is not the coin's")
            program, self._wrapper = wrapped, [wrapped]
        kind = Script(program).script_type()
        self._segwit, self._reveal = kind in ("p2wpkh", "p2wsh"), []
        self._code = _p2pkh(program[2:]) if kind == "p2wpkh" else program
        if kind == "p2wsh":
            self._code = fields.get(_WITNESS, b"")
            self._reveal = [self._code]
            _require(
                sha256(self._code).digest() == program[2:], "its witness script is not the coin's"
            )

    def is_for(self, pubkey: bytes) -> bool:
        return self._code == _p2pkh(hash160(pubkey)) or pubkey in self._keys()

    def accepts(self, pubkey: bytes, signature: bytes) -> bool:
        """A flag other than the one asked for would let the transaction be changed."""
        if not signature or signature[-1] != self._flag:
            return False
        if self._segwit:
            digest = self._tx.sighash_segwit(
                self._index, Script(self._code), self._sats, self._flag
            )
        else:
            digest = self._tx.sighash_legacy(self._index, Script(self._code), self._flag)
        parsed = secp256k1.ecdsa_signature_parse_der(signature[:-1])
        return bool(secp256k1.ecdsa_verify(parsed, digest, secp256k1.ec_pubkey_parse(pubkey)))

    def require_unlocked(self, pushes: list[bytes], witness: list[bytes]) -> None:
        stack, tail = (witness, self._reveal) if self._segwit else (pushes, self._wrapper)
        _require(
            pushes == self._wrapper if self._segwit else not witness,
            "it is finished as another script type",
        )
        stack, revealed = stack[: len(stack) - len(tail)], stack[len(stack) - len(tail) :]
        _require(revealed == tail, "it reveals another script")
        if self._code.endswith(b"\xae"):
            _require(
                stack[:1] == [b""] and len(stack) - 1 == self._code[0] - 0x50,
                "it has too few signatures",
            )
            keys = iter(
                self._keys()
            )  # shared by all signatures, since they must be in the keys' order
            valid = all(
                any(self.accepts(key, signature) for key in keys) for signature in stack[1:]
            )
        else:
            signature, pubkey = (*stack, *self._keys())
            valid = self.is_for(pubkey) and self.accepts(pubkey, signature)
        _require(valid, "its signature does not verify")

    def _keys(self) -> list[bytes]:
        """Those written out in a multisig or pay-to-key script."""
        if self._code.endswith(b"\xae"):
            return _pushes(self._code[1:-2])
        return (
            [self._code[1:-1]]
            if len(self._code) in (35, 67) and self._code.endswith(b"\xac")
            else []
        )


def _spent_output(fields: Fields, index: int) -> TransactionOutput:
    if _PREVIOUS_TX in fields:
        return Transaction.parse(fields[_PREVIOUS_TX]).vout[index]
    _require(_WITNESS_UTXO in fields, "the PSBT does not say what it spends")
    return TransactionOutput.parse(fields[_WITNESS_UTXO])


def _pushes(script: bytes) -> list[bytes]:
    items, position = [], 0
    while position < len(script):
        opcode = script[position]
        _require(opcode <= 0x4D, "a script does more than push data")
        start = position + 1 + max(opcode - 0x4B, 0)
        position = start + (opcode if opcode < 0x4C else number(script[position + 1 : start]))
        _require(position <= len(script), "a script is cut short")
        items.append(script[start:position])
    return items


def _p2pkh(key_hash: bytes) -> bytes:
    return b"\x76\xa9\x14" + key_hash + b"\x88\xac"


def _require_same(sent: Transaction, returned: Transaction) -> None:
    def essence(tx: Transaction) -> object:
        inputs = [(txin.txid, txin.vout, txin.sequence) for txin in tx.vin]
        return (
            tx.version,
            tx.locktime,
            inputs,
            [(txout.value, txout.script_pubkey.data) for txout in tx.vout],
        )

    if essence(sent) != essence(returned):
        raise BunkerError(
            Cause.WRONG_TRANSACTION, "the bunker returned another transaction than the one sent"
        )


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, BunkerError):
        raise BunkerError(Cause.LOST_RESULT, f"what the bunker returned is not {what}") from None


@contextmanager
def _checking(index: int) -> Iterator[None]:
    try:
        yield
    except (
        Exception
    ) as error:  # embit raises whatever it trips over, and what cannot be checked is not signed
        raise BunkerError(Cause.BAD_SIGNATURE, f"input {index}: {error}") from None
