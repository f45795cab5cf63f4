"""Making a PSBT with one thing changed, and asking each firmware what it makes of it."""

from random import Random

import pytest
from embit import base58

from coldcard_model import FIRMWARES, DeviceError, NotModelled
from coldcard_model.bitcoin import paths
from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.chain import Form, locking_script
from coldcard_model.bitcoin.enrolment import read_wallet
from coldcard_model.bitcoin.keys import Keyring
from coldcard_model.bitcoin.psbt import encode, parse
from coldcard_model.bitcoin.transaction import Transaction, TxOut, read_body, txid_of, uint32
from coldcard_model.device.signing import sign
from coldcard_model.errors import explain
from coldcard_model.review.review import review_psbt
from fake_bunker import MNEMONIC, DescriptorAccount, build_psbt, multisig_setup
from fake_bunker.builders.accounts import single_descriptor, stranger

MK3, OLD, NEW, EDGE = (FIRMWARES[release] for release in ("4.2.0", "5.4.5", "5.6.1", "6.6.0X"))
KEYS = Keyring(MNEMONIC)
STRANGER = stranger()
SINGLE_FORMS = ("p2wpkh", "p2sh-p2wpkh", "p2pkh")
MULTISIG_FORMS = ("p2wsh", "p2sh-p2wsh", "p2sh")
WALLETS = {
    form: read_wallet(multisig_setup(form, form), KEYS, "XTN", NEW) for form in MULTISIG_FORMS
}
VAULT = WALLETS["p2wsh"]
COSIGNER = STRANGER.fingerprint
ACCOUNTS = {
    **{f: DescriptorAccount(single_descriptor(KEYS, "XTN", f)) for f in (*SINGLE_FORMS, "p2tr")},
    **{form: wallet.descriptor.address for form, wallet in WALLETS.items()},
    "stranger": DescriptorAccount(single_descriptor(STRANGER, "XTN", "p2wpkh")),
}
PARTLY = (
    "Partly Signed Already: "
    "Some input(s) provided were already completely signed by other parties: 1"
)
A_SIGNATURE = b"\x30" + bytes(70)


def make(*edits, wallet="p2wpkh", pay=9_000, **shape):
    """Output 0 pays 9,000 sats, and output 1 is 50,000 of change. Each edit gets the `Psbt`."""
    account = ACCOUNTS[wallet] if isinstance(wallet, str) else wallet
    return edit(build_psbt(account, pay, random=Random(1), **shape), *edits)


def edit(raw, *edits):
    if not edits:
        return raw
    psbt = parse(raw, EDGE)
    for change in edits:
        change(psbt)
    if not psbt.is_v2:
        psbt.globals[keys.UNSIGNED_TX] = psbt.tx.encode()
    return encode(psbt.globals, psbt.inputs, psbt.outputs)


def reviewed(raw, firmware=NEW, wallets=None, history=None, chain="XTN"):
    wallets = list(WALLETS.values()) if wallets is None else wallets
    return review_psbt(raw, KEYS.fingerprint, chain, wallets, history, firmware=firmware)


def signed(raw, firmware=NEW, finalize=False, **options):
    return sign(reviewed(raw, firmware, **options), KEYS, finalize=finalize, random=Random(2))


def answer(raw, firmware, finalize=False, **options):
    """An error in full, or how many signatures were added, the sats sent, and the warnings."""
    try:
        found = reviewed(raw, firmware, **options)
        before = _signatures(found)
        sign(found, KEYS, finalize=finalize, random=Random(2))
    except (DeviceError, NotModelled) as error:
        return explain(error)
    return signs(_signatures(found) - before, *map(str, found.warnings), sent=found.sats_sent)


def signs(count=1, *warnings, sent=9_000):
    return " | ".join([f"signs {count}, sends {sent}", *warnings])


def invalid(detail):
    return f"Invalid PSBT ({detail})"


def unreadable(detail):
    return f"PSBT parse failed ({detail})"


def late(detail):
    return f"Signing failed late ({detail})"


def limited(inputs):
    reason = "because we do not know the key"
    return f"Limited Signing: We are not signing these inputs, {reason}: {inputs}"


def edge_limited(inputs):
    return (
        "Limited Signing: We are not signing these inputs, because we either don't know the key, "
        f"inputs belong to different wallet, or we have already signed: {inputs}"
    )


def case(name, raw, usual, *, mk3=None, old=None, edge=None, older=None, **options):
    """`usual` is the answer of 5.6.1, and of the others unless given. `older` is Mk3 and 5.4.5."""
    expected = [mk3 or older or usual, old or older or usual, usual, edge or usual]
    return pytest.param(raw, options, expected, id=name)


def cases(*rows):
    """A test of these cases. `raw` is a function, so that collecting the tests builds nothing."""

    @pytest.mark.parametrize(("raw", "options", "expected"), rows)
    def test(raw, options, expected):
        psbt = raw()
        for firmware, wanted in zip((MK3, OLD, NEW, EDGE), expected, strict=True):
            given = answer(psbt, firmware, **options)
            assert given == wanted, f"{firmware.release} says {given!r}, not {wanted!r}"

    return test


def psbt(*edits, **options):
    return lambda: make(*edits, **options)


def xpubs(wallet=VAULT, change=lambda raw: raw, extra_steps=()):
    def apply(psbt):
        for key in wallet.descriptor.keys:
            raw, path = base58.decode_check(str(key.xpub)), key.origin.path
            if key.origin.fingerprint == COSIGNER:
                raw, path = change(raw), path + extra_steps
            psbt.globals[keys.XPUB + raw] = origin(path, key.origin.fingerprint)

    return apply


def origin(path, fingerprint=KEYS.fingerprint):
    steps = paths.parse(path) if isinstance(path, str) else path
    return fingerprint + b"".join(map(uint32, steps))


def pubkey(path):
    return KEYS.pubkey(paths.parse(path))


# Edits


def put_global(key, value):
    return lambda psbt: psbt.globals.update({key: value})


def put_in(key, value, index=0):
    return lambda psbt: psbt.inputs[index].update({key: value})


def put_out(key, value, index=1):
    return lambda psbt: psbt.outputs[index].update({key: value})


def drop_in(*types, index=0):
    return lambda psbt: _drop(psbt.inputs[index], types)


def drop_out(*types, index=1):
    return lambda psbt: _drop(psbt.outputs[index], types)


def flag(value, index=0):
    return put_in(keys.SIGHASH, uint32(value), index)


def set_tx(**values):
    return lambda psbt: [setattr(psbt.tx, name, value) for name, value in values.items()]


def set_output(index, **values):
    def change(psbt):
        psbt.tx.outputs[index] = psbt.tx.outputs[index]._replace(**values)

    return change


def set_sequences(*sequences):
    def change(psbt):
        pairs = zip(psbt.tx.inputs, sequences, strict=True)
        psbt.tx.inputs = [txin._replace(sequence=sequence) for txin, sequence in pairs]

    return change


def set_coin(index=0, **values):
    """Another script or amount, in a previous transaction whose id is right."""

    def change(psbt):
        fields = psbt.inputs[index]
        inputs, [coin], _ = read_body(fields[keys.PREVIOUS_TX])
        coin = coin._replace(**values)
        fields[keys.PREVIOUS_TX] = parent = Transaction(2, inputs, [coin], 0).encode()
        if keys.WITNESS_UTXO in fields:
            fields[keys.WITNESS_UTXO] = coin.encode()
        psbt.tx.inputs[index] = psbt.tx.inputs[index]._replace(outpoint=txid_of(parent) + bytes(4))

    return change


def add_input(wallet, *edits, sats=100):
    """The edits are made to it as input 0 of a PSBT of its own."""

    def change(psbt):
        shape = {"pay": 0, "change": [sats], "fee": 0, "first_index": len(psbt.inputs)}
        other = parse(make(*edits, wallet=wallet, **shape), EDGE)
        psbt.inputs += other.inputs
        psbt.tx.inputs += other.tx.inputs

    return change


def change_from(wallet, index=0):
    """Make output 1 a change output of another wallet."""

    def change(psbt):
        other = parse(make(wallet=wallet, first_index=index), EDGE)
        psbt.outputs[1] = other.outputs[1]
        psbt.tx.outputs[1] = other.tx.outputs[1]

    return change


def change_at(path):
    """Make output 1 honest P2WPKH change at this path."""

    def change(psbt):
        psbt.outputs[1] = {keys.OUT_PATH + pubkey(path): origin(path)}
        psbt.tx.outputs[1] = TxOut(50_000, locking_script(Form.P2WPKH, pubkey(path)))

    return change


def edit_paths(side, index, change, whose=KEYS.fingerprint):
    """Pass the path values of one signer through a function."""
    types = {"in": keys.IN_PATH + keys.IN_TAP_PATH, "out": keys.OUT_PATH + keys.OUT_TAP_PATH}

    def apply(psbt):
        fields = (psbt.inputs if side == "in" else psbt.outputs)[index]
        for key, value in fields.items():
            if key[0] in types[side] and whose in value[:5]:
                fields[key] = change(value)

    return apply


def presigned(*fingerprints, index=0):
    """A placeholder signature for the keys of these signers, or of all."""

    def change(psbt):
        fields = psbt.inputs[index]
        for key, value in keys.entries(fields, keys.IN_PATH).items():
            if not fingerprints or value[:4] in fingerprints:
                fields[keys.PARTIAL_SIG + key] = A_SIGNATURE

    return change


def _drop(fields, types):
    for key in [key for key in fields if key[:1] in types]:
        del fields[key]


def _signatures(found):
    types = keys.PARTIAL_SIG + keys.TAP_KEY_SIG
    return sum(key[0] in types for fields in found.psbt.inputs for key in fields)
