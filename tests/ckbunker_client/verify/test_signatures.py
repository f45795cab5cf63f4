"""SIGNED means that what came back is what was sent, and that its signatures verify."""

import json
from base64 import b64decode, b64encode

import pytest

from bunker_contract import loopback
from ckbunker_client import Cause, SignStatus, outcome
from ckbunker_client.verify.psbt import parse
from ckbunker_client.wire import frames
from ckbunker_client.wire.exchange import Exchange
from coldcard_model.bitcoin import psbt as container
from fake_bunker import FakeBunker, multisig_setup
from tests.common import ANYTHING, FIXTURES, MESSAGE_PATH, wally
from tests.common.edits import edited, with_input_field

BUNKER = FakeBunker(policy=ANYTHING | {"warnings_ok": True}, multisig=[multisig_setup()])
SENT = BUNKER.psbt(9_000, 2)


def signed(psbt, **options):
    return BUNKER.device.sign_psbt(psbt, **options).result()


def result_of(returned, sent=SENT, finalize=False):
    data = returned.hex() if finalize else b64encode(returned).decode()
    exchange = Exchange(
        success=frames.Success("Transaction signed."), download=frames.Download(data)
    )
    return outcome.of_psbt(
        exchange, None, parse(sent), BUNKER.device.keys.fingerprint, finalize=finalize
    )


def recorded_answers():
    for path in sorted((FIXTURES / "recordings").glob("*/*.json")):
        uploads = {}
        for step in json.loads(path.read_text())["steps"]:
            match step.get("send"):
                case {"action": "upload_psbt", "args": [_, digest, content]} if not step["replies"]:
                    uploads[digest] = b64decode(content)
                case {"action": "submit_psbt", "args": [digest, _, finalize, True]} if (
                    digest in uploads
                ):
                    yield path.name, uploads[digest], finalize, step["replies"]


def test_every_answer_of_the_real_stack_is_read_as_what_it_is():
    seen = set()
    for name, psbt, finalize, replies in recorded_answers():
        exchange = Exchange()
        for frame in replies:
            exchange.feed(frames.parse_frame(json.dumps(frame)))
        html = replies[0]["html"]
        success = replies[0]["selector"] == ".js-api-success"
        result = outcome.of_psbt(
            exchange,
            None,
            parse(psbt if success else SENT),
            bytes.fromhex("73c5da0a"),
            finalize=finalize,
        )
        refused = html.startswith("Rejected by Coldcard") or "HTMLErroMsg" in html
        expected = (
            SignStatus.SIGNED if success else SignStatus.REJECTED if refused else SignStatus.FAILED
        )
        assert result.status is expected, (name, result)
        seen.add(result.status)
    assert seen == {SignStatus.SIGNED, SignStatus.REJECTED, SignStatus.FAILED}


def signature_key(fields):
    return next(key for key in fields if key[:1] == container.PARTIAL_SIG)


def drop_a_signature(psbt):
    del psbt.inputs[1][signature_key(psbt.inputs[1])]


def swap_signatures(psbt):
    one, other = psbt.inputs
    one[signature_key(one)], other[signature_key(other)] = (
        other[signature_key(other)],
        one[signature_key(one)],
    )


def sign_with_another_key(psbt):
    drop_a_signature(psbt)
    keys, script = (
        BUNKER.device.keys,
        b"\x76\xa9\x14" + psbt.inputs[1][container.WITNESS_UTXO][-20:] + b"\x88\xac",
    )
    digest = psbt.tx.sighash(
        1, script, 1, int.from_bytes(psbt.inputs[1][container.WITNESS_UTXO][:8], "little")
    )
    psbt.inputs[1][container.PARTIAL_SIG + keys.pubkey((9,))] = keys.sign((9,), digest) + b"\1"


def redirect_the_payment(psbt):
    psbt.tx.outputs[0] = psbt.tx.outputs[0]._replace(script=b"\x00\x14" + bytes(20))


@pytest.mark.parametrize(
    ("returned", "cause", "words"),
    [
        (SENT, Cause.BAD_SIGNATURE, "input 0: it is the device's and was not signed"),
        (
            edited(signed(SENT), drop_a_signature),
            Cause.BAD_SIGNATURE,
            "input 1: it is the device's and was not signed",
        ),
        (
            edited(signed(SENT), swap_signatures),
            Cause.BAD_SIGNATURE,
            "input 0: its signature does not verify",
        ),
        (
            edited(signed(SENT), sign_with_another_key),
            Cause.BAD_SIGNATURE,
            "input 1: its signature does not verify",
        ),
        (
            signed(with_input_field(SENT, b"\3", b"\x81\0\0\0")),
            Cause.BAD_SIGNATURE,
            "input 0: its signature does not",
        ),
        (
            with_input_field(signed(SENT), b"\1", bytes(9)),
            Cause.BAD_SIGNATURE,
            "input 0: its fields were changed",
        ),
        (
            signed(edited(SENT, redirect_the_payment)),
            Cause.WRONG_TRANSACTION,
            "another transaction",
        ),
        (b"nonsense", Cause.LOST_RESULT, "not a PSBT"),
    ],
    ids=[
        "unsigned",
        "half",
        "swapped",
        "another key",
        "another sighash",
        "changed coin",
        "another payee",
        "nonsense",
    ],
)
def test_a_doctored_psbt_is_not_signed(returned, cause, words):
    result = result_of(returned)
    assert (result.cause, result.psbt, result.may_have_signed, words in result.reason) == (
        cause,
        None,
        True,
        True,
    )


@pytest.mark.parametrize("wallet", ["p2wpkh", "p2sh-p2wpkh", "p2pkh", "vault"])
def test_no_byte_of_a_final_transaction_can_be_changed(wallet):
    sent = BUNKER.psbt(9_000, wallet=wallet)
    sent = wally.cosigned(sent) if wallet == "vault" else sent
    final = signed(sent, finalize=True)
    assert result_of(final, sent, finalize=True).transaction == final
    for at in range(len(final)):
        assert not result_of(
            final[:at] + bytes([final[at] ^ 1]) + final[at + 1 :], sent, finalize=True
        ), at


async def test_a_version_2_lock_time_that_the_firmware_ignores_is_caught():
    async with loopback() as pair:
        psbt = with_input_field(
            pair.psbt(1, version=2), container.NEEDS_HEIGHT, (800_000).to_bytes(4, "little")
        )
        assert (await pair.client.submit_psbt(psbt)).cause is Cause.BAD_SIGNATURE


async def test_a_message_signature_gives_its_key_and_a_broadcast_its_id():
    async with loopback() as pair:
        segwit, classic = [
            await pair.client.sign_message("hello", MESSAGE_PATH, form)
            for form in ("segwit", "classic")
        ]
        assert (segwit.address, classic.address) == (
            "tb1q6rz28mcfaxtmd6v789l9rrlrusdprr9pqcpvkl",
            "mzYpQmSAGYWWyTLiLGbGaG8T3rHdjNcV11",
        )
        assert segwit.pubkey == classic.pubkey
        result = await pair.client.submit_psbt(pair.psbt(1), finalize=True, broadcast=True)
        assert (result.broadcast, list(pair.bunker.broadcasts)) == (True, [result.transaction])
        assert f"broadcast success: {result.txid}" in str(pair.bunker.journal)


async def test_the_terse_check_cannot_tell_a_missing_rule_and_the_reasons_can():
    async with (
        loopback(policy={"rules": [{"max_amount": 10_000}]}) as broken,
        loopback() as healthy,
    ):
        bad, good = [await pair.client.submit_psbt(pair.psbt(20_000)) for pair in (broken, healthy)]
    assert bad.is_expected_rejection("rule #1") and good.is_expected_rejection("rule #1")
    assert bad.rule_reasons == {1: "amount exceeded"}
    assert good.rule_reasons == {1: "need user(s) confirmation", 2: "amount exceeded"}
