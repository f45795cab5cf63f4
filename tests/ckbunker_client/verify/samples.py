"""Small PSBTs of every script type, which wallycore signs. The fake has no part in them."""

from base64 import b64encode
from hashlib import sha256

from embit.bip32 import HDKey
from embit.hashes import hash160

from ckbunker_client.verify import fields as keys
from ckbunker_client.verify.locks import key_hash_script
from ckbunker_client.verify.psbt import encode, parse
from ckbunker_client.verify.transaction import (
    Transaction,
    TxIn,
    TxOut,
    compact_size,
    hash256,
    push,
    sized,
)
from tests.common import wally

DEVICE, COSIGNER, THIRD = SEEDS = [bytes([number]) * 32 for number in (1, 2, 3)]
_MASTERS = [HDKey.from_seed(seed) for seed in SEEDS]
_CHILDREN = [master.child(0).get_public_key() for master in _MASTERS]
PUBKEYS = [child.sec() for child in _CHILDREN]
PATHS = [master.my_fingerprint + bytes(4) for master in _MASTERS]
FINGERPRINT = PATHS[0][:4]
X_ONLY = PUBKEYS[0][1:]

SINGLE_KEY = ["p2pkh", "p2wpkh", "p2sh-p2wpkh", "p2tr"]
MULTISIG = ["p2sh", "p2wsh", "p2sh-p2wsh"]
TWO_OF_THREE = b"\x52" + b"".join(map(push, PUBKEYS)) + b"\x53\xae"
KEY_THEN_DELAY = push(PUBKEYS[0]) + b"\xad\x51\xb2"


def le(number, size=4):
    return number.to_bytes(size, "little")


def _p2sh(script):
    return b"\xa9\x14" + hash160(script) + b"\x87"


def _p2wsh(script):
    return b"\x00\x20" + sha256(script).digest()


_P2WPKH = b"\x00\x14" + hash160(PUBKEYS[0])
_ONE = {keys.KEY_PATH + PUBKEYS[0]: PATHS[0]}
_ALL = {keys.KEY_PATH + pubkey: path for pubkey, path in zip(PUBKEYS, PATHS, strict=True)}
_IN_WITNESS = _ALL | {keys.WITNESS_SCRIPT: TWO_OF_THREE}
LOCKS = {
    "p2pk": (push(PUBKEYS[0]) + b"\xac", _ONE),
    "p2pkh": (key_hash_script(hash160(PUBKEYS[0])), _ONE),
    "p2wpkh": (_P2WPKH, _ONE),
    "p2sh-p2wpkh": (_p2sh(_P2WPKH), _ONE | {keys.REDEEM_SCRIPT: _P2WPKH}),
    "p2sh": (_p2sh(TWO_OF_THREE), _ALL | {keys.REDEEM_SCRIPT: TWO_OF_THREE}),
    "p2wsh": (_p2wsh(TWO_OF_THREE), _IN_WITNESS),
    "p2sh-p2wsh": (
        _p2sh(_p2wsh(TWO_OF_THREE)),
        _IN_WITNESS | {keys.REDEEM_SCRIPT: _p2wsh(TWO_OF_THREE)},
    ),
    "miniscript": (_p2wsh(KEY_THEN_DELAY), _ONE | {keys.WITNESS_SCRIPT: KEY_THEN_DELAY}),
    "p2tr": (
        b"\x51\x20" + _CHILDREN[0].taproot_tweak().xonly(),
        {keys.TAP_KEY_PATH + X_ONLY: b"\0" + PATHS[0], keys.TAP_INTERNAL_KEY: X_ONLY},
    ),
}
LEGACY = ("p2pk", "p2pkh", "p2sh")


def unsigned(*kinds, version=0, sighash=None, outputs=2):
    """A payment with one input of each kind."""
    txins = []
    inputs = []
    for index, kind in enumerate(kinds):
        script, fields = LOCKS[kind]
        coin = TxOut(le(50_000 + index, 8), script)
        funding = Transaction(
            le(2), [TxIn(bytes(32) + le(index), le(0))], [TxOut(le(1, 8), b"\x51"), coin], le(0)
        ).encode([b"\x51"])
        txins.append(TxIn(hash256(funding) + le(1), le(0xFFFF_FFFD - index)))
        fields = {keys.PREVIOUS_TX: funding} | fields
        if kind not in LEGACY:
            fields[keys.WITNESS_UTXO] = coin.encode()
        if sighash is not None:
            fields[keys.SIGHASH] = le(sighash)
        inputs.append(fields)
    txouts = [TxOut(le(9_000 + n, 8), b"\x00\x14" + le(n, 20)) for n in range(outputs)]
    if version == 0:
        tx = Transaction(le(2), txins, txouts, le(7))
        return encode({keys.UNSIGNED_TX: tx.encode([b""] * len(txins))}, inputs, [{}] * outputs)

    globals_ = {
        keys.VERSION: le(2),
        keys.TX_VERSION: le(2),
        keys.FALLBACK_LOCKTIME: le(7),
        keys.INPUT_COUNT: compact_size(len(inputs)),
        keys.OUTPUT_COUNT: compact_size(outputs),
    }
    for fields, txin in zip(inputs, txins, strict=True):
        fields[keys.PREVIOUS_TXID] = txin.outpoint[:32]
        fields[keys.OUTPUT_INDEX] = txin.outpoint[32:]
        fields[keys.SEQUENCE] = txin.sequence
    return encode(
        globals_, inputs, [{keys.AMOUNT: o.amount, keys.SCRIPT: o.script} for o in txouts]
    )


def signed(raw, seed=DEVICE):
    return wally.signed_with_seed(raw, seed)


def changed(raw, changes, place="inputs", index=0):
    """With fields set in one map, or taken out of it where the value is None."""
    psbt = parse(raw)
    fields = psbt.globals if place == "globals" else getattr(psbt, place)[index]
    for key, value in changes.items():
        fields[key] = value
        if value is None:
            del fields[key]
    return encode(psbt.globals, psbt.inputs, psbt.outputs)


def with_witnesses(tx, script_sigs, witnesses):
    """A transaction in segwit's format, if it has any witness."""
    plain = tx.encode(script_sigs)
    if not any(witnesses):
        return plain
    stacks = [compact_size(len(stack)) + b"".join(map(sized, stack)) for stack in witnesses]
    return plain[:4] + b"\0\1" + plain[4:-4] + b"".join(stacks) + plain[-4:]


def base64(raw):
    return b64encode(raw).decode()
