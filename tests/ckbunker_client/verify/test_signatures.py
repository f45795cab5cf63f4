"""SIGNED means that what came back is what was sent, and that its signatures verify."""

import subprocess
import sys

import pytest
from embit.util import secp256k1

from ckbunker_client import BunkerError, Cause
from ckbunker_client.verify import curve, final_transaction, signed_psbt
from ckbunker_client.verify import fields as keys
from ckbunker_client.verify.psbt import MAGIC, parse
from ckbunker_client.verify.sighash import SignatureHashes
from ckbunker_client.verify.transaction import push, read_pushes, read_transaction, sized
from tests.common import wally

from .samples import (
    COSIGNER,
    FINGERPRINT,
    LOCKS,
    MULTISIG,
    PUBKEYS,
    SINGLE_KEY,
    THIRD,
    base64,
    changed,
    signed,
    unsigned,
    with_witnesses,
)

OURS = keys.PARTIAL_SIG + PUBKEYS[0]
THEIRS = keys.PARTIAL_SIG + PUBKEYS[1]
FORGED = "input 0: its signature does not verify"


def accepted(sent, answer):
    return signed_psbt(parse(sent), base64(answer), FINGERPRINT)


def refused(sent, answer, check=accepted, cause=Cause.BAD_SIGNATURE):
    with pytest.raises(BunkerError) as caught:
        check(sent, answer)
    assert caught.value.cause is cause
    return caught.value.detail


def final(sent, answer):
    return final_transaction(parse(sent), answer.hex())


def field(raw, key, index=0):
    return parse(raw).inputs[index][key]


def finished(kind):
    """What was sent, and wallycore's final transaction in parts."""
    sent = signed(unsigned(kind), COSIGNER)
    return sent, *read_transaction(wally.finalized(signed(sent)))


@pytest.mark.parametrize("sighash", [None, 1, 2, 3, 0x81, 0x82, 0x83])
@pytest.mark.parametrize("version", [0, 2])
def test_wallycores_signatures_verify_for_every_script_and_sighash(version, sighash):
    kinds = SINGLE_KEY + MULTISIG
    sent = signed(unsigned(*kinds, version=version, sighash=sighash, outputs=7), COSIGNER)
    answer = signed(sent)
    result = accepted(sent, answer)
    assert parse(result).inputs == parse(answer).inputs
    assert wally.verified_signatures(result) == 10
    transaction = wally.finalized(answer)
    assert final(sent, transaction) == (transaction, wally.txid(transaction))


def test_the_legacy_hash_past_252_inputs():
    sent = unsigned(*["p2pkh"] * 253)
    psbt = parse(sent)
    script = LOCKS["p2pkh"][0]
    tx = wally.library().tx_from_bytes(psbt.globals[keys.UNSIGNED_TX], 0)
    expected = wally.library().tx_get_btc_signature_hash(tx, 252, script, 0, 1, 0)
    assert SignatureHashes(psbt.tx, psbt.coins).legacy(252, script, 1) == expected


def test_nothing_but_signatures_is_taken_from_the_answer():
    sent = changed(unsigned("p2wpkh"), {b"\xfcmine": b"kept"})
    answer = signed(sent)
    expected = changed(sent, {OURS: field(answer, OURS)})
    for place in ("globals", "inputs", "outputs"):
        answer = changed(answer, {b"\xf0": b"junk"}, place)
    answer = changed(
        answer,
        {
            b"\xfcmine": b"changed",
            keys.KEY_PATH + PUBKEYS[0]: bytes(8),
            keys.PREVIOUS_TX: None,
            keys.REDEEM_SCRIPT: b"\x51",
        },
    )
    assert accepted(sent, answer) == expected


@pytest.mark.parametrize(
    "changes",
    [
        {keys.FINAL_WITNESS: b"\1\4junk"},
        {keys.FINAL_SCRIPT_SIG: b"junk"},
        {keys.WITNESS_UTXO: bytes(9)},
        {keys.WITNESS_SCRIPT: b"\x51"},
        {THEIRS: b"\x30"},
    ],
)
def test_an_answer_that_was_tampered_with(changes):
    sent = signed(unsigned("p2wsh"), COSIGNER)
    assert refused(sent, changed(signed(sent), changes)) == "input 0: its fields were changed"


def test_an_answer_that_is_not_one_psbt():
    sent = unsigned("p2wpkh")
    other = parse(unsigned("p2pkh")).globals[keys.UNSIGNED_TX]
    twice = MAGIC + sized(keys.UNSIGNED_TX) + sized(other) + signed(sent)[len(MAGIC) :]
    for answer in (twice, b"nonsense", signed(sent)[:-1]):
        detail = refused(sent, answer, cause=Cause.LOST_RESULT)
        assert detail == "what the bunker returned is not a PSBT"
    with pytest.raises(BunkerError, match="lost_result"):
        signed_psbt(parse(sent), "*" + base64(signed(sent)), FINGERPRINT)
    for text in ("not hex", "00"):
        with pytest.raises(BunkerError, match=r"lost_result: .* is not a transaction$"):
            final_transaction(parse(sent), text)


def test_another_transaction():
    sent = unsigned("p2wpkh")
    other = signed(unsigned("p2wpkh", outputs=1))
    detail = "the bunker returned another transaction than the one sent"
    assert refused(sent, other, cause=Cause.WRONG_TRANSACTION) == detail
    assert refused(sent, wally.finalized(other), final, Cause.WRONG_TRANSACTION) == detail


@pytest.mark.parametrize("kind", SINGLE_KEY + MULTISIG)
def test_each_input_of_the_device_needs_its_own_signature(kind):
    sent = signed(unsigned(kind, kind), COSIGNER)
    answer = signed(sent)
    key = keys.TAP_KEY_SIG if kind == "p2tr" else OURS
    missing = changed(answer, {key: None}, index=1)
    assert refused(sent, missing) == "input 1: it is the device's and was not signed"
    assert refused(sent, changed(answer, {key: field(answer, key, 1)})) == FORGED


def test_a_cosigners_signature_does_not_stand_for_the_devices():
    sent = unsigned("p2wsh")
    assert "was not signed" in refused(sent, signed(signed(sent, COSIGNER), THIRD))


def test_inputs_that_the_device_has_no_need_to_sign():
    sent = signed(signed(unsigned("p2wsh", "p2wpkh", "miniscript", "p2wpkh"), COSIGNER), THIRD)
    sent = changed(sent, {keys.KEY_PATH + PUBKEYS[0]: b"else" + bytes(4)}, index=1)
    sent = changed(sent, {THEIRS: b"\x30"}, index=2)
    answer = changed(sent, {OURS: field(signed(unsigned(*KINDS)), OURS, 3)}, index=3)
    assert accepted(sent, answer) == answer
    assert refused(answer, answer) == "the PSBT came back without a new signature"


KINDS = ("p2wsh", "p2wpkh", "miniscript", "p2wpkh")


def test_a_zero_fingerprint_is_the_devices():
    sent = changed(unsigned("p2wpkh"), {keys.KEY_PATH + PUBKEYS[0]: bytes(8)})
    assert "was not signed" in refused(sent, sent)


@pytest.mark.parametrize("kind", ["p2pkh", "p2wpkh", "p2tr"])
@pytest.mark.parametrize(("asked", "given"), [(None, 0x81), (None, 2), (3, 1), (0x81, None)])
def test_another_sighash_than_the_one_asked_for(kind, asked, given):
    answer = signed(unsigned(kind, sighash=given))
    sent = unsigned(kind, sighash=asked)
    assert refused(sent, answer) == refused(sent, wally.finalized(answer), final) == FORGED


@pytest.mark.parametrize("kind", ["p2wpkh", "p2tr"])
def test_a_signature_that_the_caller_sent_may_have_any_sighash(kind):
    answer = signed(unsigned(kind, sighash=0x83))
    assert final(changed(answer, {keys.SIGHASH: None}), wally.finalized(answer))


@pytest.mark.parametrize(
    ("sighash", "words"),
    [(3, "SIGHASH_SINGLE has no output to sign"), (4, "0x4 is not a sighash type")],
)
def test_a_sighash_that_cannot_be_sound(sighash, words):
    sent = unsigned("p2pkh", outputs=0, sighash=sighash)
    assert refused(sent, changed(sent, {OURS: bytes([sighash])})) == f"input 0: {words}"


def test_taproot_needs_every_coin():
    whole = unsigned("p2tr", "p2pkh")
    sent = changed(whole, {keys.PREVIOUS_TX: None}, index=1)
    assert "that of input 1 is missing" in refused(sent, signed(whole))


def test_a_signature_of_the_wrong_scheme_or_length():
    taproot = unsigned("p2tr")
    schnorr = field(signed(taproot), keys.TAP_KEY_SIG)
    assert refused(taproot, changed(taproot, {OURS: schnorr})) == FORGED
    assert refused(taproot, changed(taproot, {keys.TAP_KEY_SIG: schnorr + b"\0"})) == FORGED
    segwit = unsigned("p2wpkh")
    assert refused(segwit, changed(signed(segwit), {keys.TAP_KEY_SIG: schnorr})) == FORGED
    assert not curve.schnorr_verifies(bytes(32), bytes(32), schnorr)


def ecdsa(sent, secret, lock_kind):
    """A field with a valid signature of input 0 by any key."""
    psbt = parse(sent)
    digest = SignatureHashes(psbt.tx, psbt.coins).legacy(0, LOCKS[lock_kind][0], 1)
    der = secp256k1.ecdsa_signature_serialize_der(secp256k1.ecdsa_sign(digest, secret))
    return secp256k1.ec_pubkey_serialize(secp256k1.ec_pubkey_create(secret)), der + b"\1"


def test_a_valid_signature_by_a_key_that_the_coin_does_not_name():
    sent = unsigned("p2pkh")
    pubkey, signature = ecdsa(sent, b"\7" * 32, "p2pkh")
    assert refused(sent, changed(signed(sent), {keys.PARTIAL_SIG + pubkey: signature})) == FORGED
    assert refused(sent, parse(sent).tx.encode([push(signature) + push(pubkey)]), final) == FORGED


def test_a_high_s_which_nodes_do_not_relay():
    sent = unsigned("p2wpkh")
    library = wally.library()
    compact = bytes(library.ec_sig_from_der(field(signed(sent), OURS)[:-1]))
    order = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
    high = compact[:32] + (order - int.from_bytes(compact[32:])).to_bytes(32)
    assert (
        refused(sent, changed(sent, {OURS: bytes(library.ec_sig_to_der(high)) + b"\1"})) == FORGED
    )


def test_a_bare_key():
    sent = unsigned("p2pk")
    signature = field(signed(sent), OURS)
    assert accepted(sent, signed(sent))
    tx = parse(sent).tx
    assert final(sent, tx.encode([push(signature)]))
    assert refused(sent, tx.encode([push(signature) + push(PUBKEYS[0])]), final) == FORGED
    assert refused(sent, tx.encode([push(b"")]), final) == FORGED


def test_any_witness_script_can_be_signed_but_only_known_ones_finished():
    sent = unsigned("miniscript")
    answer = accepted(sent, signed(sent))
    witness = [field(answer, OURS), field(answer, keys.WITNESS_SCRIPT)]
    assert refused(sent, with_witnesses(parse(sent).tx, [b""], [witness]), final) == FORGED


def test_a_redeem_script_that_the_witness_script_implies():
    whole = unsigned("p2sh-p2wsh")
    assert accepted(changed(whole, {keys.REDEEM_SCRIPT: None}), signed(whole))


@pytest.mark.parametrize("kind", SINGLE_KEY + MULTISIG)
def test_no_byte_of_a_final_transaction_can_be_changed(kind):
    sent, *parts = finished(kind)
    psbt = parse(sent)
    raw = with_witnesses(*parts)
    for at in range(len(raw)):
        with pytest.raises(BunkerError):
            final_transaction(psbt, (raw[:at] + bytes([raw[at] ^ 1]) + raw[at + 1 :]).hex())


@pytest.mark.parametrize("kind", MULTISIG)
@pytest.mark.parametrize(
    "order",
    [(0, 2, 1), (0, 1, 1), (0, 2, 2), (0, 1), (0, 1, 2, 2), (1, 2), (1, 1, 2), (0, 0, 2)],
    ids=str,
)
def test_multisig_needs_the_dummy_and_enough_signatures_in_the_keys_order(kind, order):
    sent, tx, script_sigs, witnesses = finished(kind)
    stack = witnesses[0] or read_pushes(script_sigs[0])
    stack = [stack[index] for index in (*order, 3)]
    if witnesses[0]:
        answer = with_witnesses(tx, script_sigs, [stack])
    else:
        answer = tx.encode([b"".join(map(push, stack))])
    assert refused(sent, answer, final) == FORGED


@pytest.mark.parametrize("kind", SINGLE_KEY + MULTISIG)
def test_nothing_can_be_added_to_a_final_input_or_left_out(kind):
    sent, tx, [script_sig], [witness] = finished(kind)
    details = {
        refused(sent, with_witnesses(tx, [script], [stack]), final)
        for script, stack in [
            (script_sig + b"\0", witness),
            (script_sig, [*witness, b"\x50"]),
            (b"", []),
        ]
    }
    assert "input 0: it is finished as another script type" in details
    assert ("input 0: it reveals another script" in details) == (kind in MULTISIG)


@pytest.mark.parametrize(
    ("sighash", "before", "after"),
    [(1, 0xFB, 0xF8), (2, 3, 2), (3, 3, 4), (0x81, 3, 1), (0x82, 3, 3), (0x83, 7, 5)],
)
def test_signing_updates_version_2s_modifiable_flags(sighash, before, after):
    plain = unsigned("p2wpkh", version=2, sighash=sighash)
    sent = changed(plain, {keys.TX_MODIFIABLE: bytes([before])}, "globals")
    assert parse(accepted(sent, signed(plain))).globals[keys.TX_MODIFIABLE] == bytes([after])
    assert parse(accepted(plain, signed(plain))).globals == parse(plain).globals


def test_pure_python_curve_code_is_announced_once():
    program = (
        "import runpy, sys; sys.modules['embit.util.ctypes_secp256k1'] = None;"
        f"runpy.run_path({curve.__file__!r})"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.count("RuntimeWarning: embit has fallen back to pure Python") == 1
