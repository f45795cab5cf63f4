"""What could not be verified is refused before it is sent, and the txid is known in advance."""

from hashlib import sha256

import pytest

from bunker_contract import loopback
from ckbunker_client import BunkerError, Cause
from ckbunker_client.verify import expected_txid, require_verifiable
from ckbunker_client.verify import fields as keys
from ckbunker_client.verify.psbt import parse
from ckbunker_client.verify.transaction import TxOut, read_transaction
from tests.common import wally

from .samples import (
    COSIGNER,
    FINGERPRINT,
    LEGACY,
    MULTISIG,
    PATHS,
    PUBKEYS,
    SINGLE_KEY,
    TWO_OF_THREE,
    X_ONLY,
    changed,
    le,
    signed,
    unsigned,
)

NO_COIN = {keys.PREVIOUS_TX: None, keys.WITNESS_UTXO: None}
FOREIGN = {keys.KEY_PATH + PUBKEYS[0]: None}
OTHER_KEY = PUBKEYS[1][1:]
IN_A_LEAF = {keys.TAP_KEY_PATH + X_ONLY: b"\1" + bytes(32) + PATHS[0]}


def obstacle(raw, finalize=False):
    try:
        require_verifiable(parse(raw), FINGERPRINT, finalize=finalize)
    except BunkerError as error:
        return str(error)
    return None


@pytest.mark.parametrize("finalize", [False, True])
@pytest.mark.parametrize("version", [0, 2])
def test_everything_that_a_coldcard_signs_may_be_sent(version, finalize):
    raw = signed(unsigned("p2pk", *SINGLE_KEY, *MULTISIG, version=version), COSIGNER)
    assert obstacle(raw, finalize) is None


@pytest.mark.parametrize(
    "changes",
    [
        IN_A_LEAF | {keys.TAP_INTERNAL_KEY: OTHER_KEY},
        IN_A_LEAF | {keys.TAP_INTERNAL_KEY: None},
        {keys.TAP_INTERNAL_KEY: OTHER_KEY},
    ],
    ids=["script path", "no internal key", "musig"],
)
@pytest.mark.parametrize("finalize", [False, True])
def test_taproot_other_than_by_the_key_path(changes, finalize):
    raw = changed(unsigned("p2wpkh", "p2tr"), changes, index=1)
    assert obstacle(changed(raw, FOREIGN), finalize) == (
        "unverifiable: input 1: the device's key is in a Taproot script or a MuSig; "
        "only the key path is verified"
    )


@pytest.mark.parametrize(
    "changes",
    [
        {keys.TAP_INTERNAL_KEY: None},
        {keys.TAP_KEY_PATH + OTHER_KEY: b"\1" + bytes(32) + PATHS[0]},
        {keys.TAP_KEY_PATH + X_ONLY: None, keys.KEY_PATH + PUBKEYS[0]: PATHS[0]},
    ],
    ids=["internal key implied", "also in a leaf", "left to the device"],
)
def test_taproot_that_is_no_obstacle(changes):
    assert obstacle(changed(unsigned("p2tr"), changes)) is None


def test_taproot_beside_an_unknown_coin():
    def payment(sighash):
        return changed(unsigned("p2tr", "p2wpkh", sighash=sighash), NO_COIN | FOREIGN, index=1)

    words = "unverifiable: input 0: Taproot signs every coin, and that of input 1 is missing"
    assert obstacle(payment(None)) == obstacle(payment(1)) == words
    assert obstacle(payment(0x81)) is None


def test_a_missing_coin_matters_only_to_a_final_transaction():
    raw = changed(unsigned("p2wpkh"), NO_COIN)
    assert obstacle(raw) is None
    assert obstacle(raw, True) == "bad_psbt: input 0: the PSBT does not say what it spends"


@pytest.mark.parametrize("script", [None, b"\x51"])
def test_a_script_that_is_not_the_coins(script):
    wrapped = changed(unsigned("p2sh-p2wpkh"), {keys.REDEEM_SCRIPT: script})
    assert obstacle(wrapped) == "bad_psbt: input 0: its redeem script is missing or not the coin's"
    assert obstacle(changed(wrapped, FOREIGN)) is None
    native = changed(unsigned("p2wsh"), {keys.WITNESS_SCRIPT: script})
    assert obstacle(native) == "bad_psbt: input 0: its witness script is missing or not the coin's"


def test_a_script_that_we_cannot_run_may_be_signed_but_not_finalized():
    miscounted = TWO_OF_THREE[:-2] + b"\x54\xae"
    coin = TxOut(le(1, 8), b"\x00\x20" + sha256(miscounted).digest())
    changes = NO_COIN | {keys.WITNESS_SCRIPT: miscounted, keys.WITNESS_UTXO: coin.encode()}
    for raw in (unsigned("miniscript"), changed(unsigned("p2wsh"), changes)):
        assert obstacle(raw) is None
        assert obstacle(raw, True) == (
            "unverifiable: input 0: its script is neither single-key nor plain multisig; "
            "sign it without finalize"
        )


def test_a_cosigners_bad_signature_is_found_before_budget_is_spent():
    key = keys.PARTIAL_SIG + PUBKEYS[1]
    raw = signed(unsigned("p2wsh", "p2wsh"), COSIGNER)
    raw = changed(raw, {key: parse(raw).inputs[1][key]})
    assert obstacle(raw) is None
    assert obstacle(raw, True) == "bad_psbt: input 0: its signature does not verify"


def test_a_version_2_lock_time_that_the_firmware_ignores_is_caught():
    raw = unsigned("p2wpkh", version=2)
    assert obstacle(changed(raw, {keys.REQUIRED_HEIGHT: le(7)})) is None
    assert obstacle(changed(raw, {keys.REQUIRED_HEIGHT: le(800_000)})) == (
        "unverifiable: a Coldcard ignores the lock time that the inputs require, and would sign "
        "another transaction; set the PSBT's fallback lock time to 800000"
    )


async def test_the_client_sends_nothing_of_what_it_could_not_verify():
    async with loopback() as pair:
        raw = changed(pair.psbt(1, version=2), {keys.REQUIRED_HEIGHT: le(800_000)})
        result = await pair.client.submit_psbt(
            raw, auth=pair.credential(), finalize=True, broadcast=True
        )
        assert (result.cause, result.may_have_signed) == (Cause.UNVERIFIABLE, False)
        assert "upload_psbt" not in str(pair.bunker.journal)


@pytest.mark.parametrize("kind", SINGLE_KEY + MULTISIG)
def test_the_txid_is_known_unless_an_input_is_legacy(kind):
    raw = unsigned("p2wpkh", kind)
    txid = wally.txid(wally.finalized(signed(signed(raw), COSIGNER)))
    assert expected_txid(parse(raw)) == (None if kind in LEGACY else txid)


def test_the_txid_of_inputs_that_say_little():
    raw = unsigned("p2wsh", "p2pkh", "p2sh-p2wpkh", "p2wpkh")
    transaction = wally.finalized(signed(signed(raw), COSIGNER))
    scripts = read_transaction(transaction).script_sigs
    finals = [
        {keys.WITNESS_SCRIPT: None},
        {keys.FINAL_SCRIPT_SIG: scripts[1]},
        NO_COIN | {keys.FINAL_SCRIPT_SIG: scripts[2], keys.FINAL_WITNESS: b"\0"},
        NO_COIN | {keys.FINAL_WITNESS: b"\0"},
    ]
    for index, changes in enumerate(finals):
        raw = changed(raw, changes, index=index)
    assert expected_txid(parse(raw)) == wally.txid(transaction)
    assert expected_txid(parse(changed(unsigned("p2wpkh"), NO_COIN))) is None
