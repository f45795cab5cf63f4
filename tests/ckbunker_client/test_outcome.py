"""What the caller is told, for each way in which an exchange can end."""

import json
from base64 import b64decode
from dataclasses import replace

import pytest

from bunker_contract import loopback
from ckbunker_client import (
    BunkerError,
    Cause,
    ConnectError,
    MessageResult,
    PreviewResult,
    SignResult,
    SignStatus,
    outcome,
)
from ckbunker_client.verify import expected_txid, read_for_upload, require_verifiable
from ckbunker_client.verify import fields as keys
from ckbunker_client.verify.psbt import parse
from ckbunker_client.wire import frames
from ckbunker_client.wire.exchange import Exchange
from ckbunker_client.wire.frames import Download, Failure, MessageSigned, Refusal, Success
from coldcard_model import FIRMWARES
from tests.common import FIXTURES, wally

from .verify import test_messages as messages
from .verify.samples import FINGERPRINT, base64, changed, signed, unsigned

SENT = unsigned("p2wpkh")
TXID = expected_txid(parse(SENT))
SUCCESS = Success("Transaction signed.")
BROADCAST = Success(f"Transaction signed.<br><br>Transaction broadcast success: {TXID}")
LOST = ConnectError(Cause.CONNECTION_LOST, "gone")


def result_of(sent_psbt=SENT, interruption=None, finalize=False, **exchange):
    exchange = Exchange(**{"sent": True} | exchange)
    return outcome.of_psbt(exchange, interruption, parse(sent_psbt), FINGERPRINT, finalize=finalize)


def finalized(success, **exchange):
    download = Download(wally.finalized(signed(SENT)).hex())
    return result_of(finalize=True, success=success, download=download, **exchange)


def failed(cause, reason, **fields):
    return SignResult(**{"status": SignStatus.FAILED} | fields, cause=cause, reason=reason)


def recorded_answers(folder):
    for path in sorted(folder.glob("*/*.json")):
        uploads = {}
        for step in json.loads(path.read_text())["steps"]:
            match step.get("send"):
                case {"action": "upload_psbt", "args": [_, digest, content]} if not step["replies"]:
                    uploads[digest] = b64decode(content)
                case {"action": "submit_psbt", "args": [digest, _, finalize, True]}:
                    if digest in uploads:
                        yield path.name, uploads[digest], finalize, step


def is_signed_wrongly(firmware, psbt):
    """Two firmwares announce a signature that no node would take."""
    scripts = {coin.script[0] for coin in psbt.coins if coin}
    if firmware == "4.2.0":
        return scripts == {0x76} and keys.WITNESS_UTXO in psbt.inputs[0]
    return firmware == "6.6.0X" and scripts == {0x00, 0x51}


@pytest.mark.parametrize(
    "folder", [FIXTURES / "recordings", *(FIXTURES / "firmware").iterdir()], ids=lambda f: f.name
)
def test_every_answer_of_the_real_stack_is_read_as_what_it_is(folder):
    fingerprint = bytes.fromhex("73c5da0a")
    seen = set()
    for name, raw, finalize, step in recorded_answers(folder):
        exchange = Exchange()
        for frame in step["replies"]:
            exchange.feed(frames.parse_frame(json.dumps(frame)))
        html = step["replies"][0]["html"]
        expected = SignStatus.FAILED
        psbt = parse(SENT)
        if exchange.success:
            psbt = read_for_upload(raw)
            if not is_signed_wrongly(folder.name, psbt):
                expected = SignStatus.SIGNED
            require_verifiable(psbt, fingerprint, finalize=finalize)
        elif html.startswith("Rejected by Coldcard") or "HTMLErroMsg" in html:
            expected = SignStatus.REJECTED
        result = outcome.of_psbt(exchange, None, psbt, fingerprint, finalize=finalize)
        assert result.status is expected, (name, result)
        assert result.broadcast == ("broadcast success" in html), name
        assert len(result.rule_reasons) == html.count("rule #"), name
        assert bool(result.auth_failures) == ("wrong auth value" in html), name
        if html.startswith("Coldcard Error"):
            assert result.may_have_signed == result.approved == ("output failed" in html), name
        seen.add(result.status)
    assert seen == {SignStatus.SIGNED, SignStatus.REJECTED, SignStatus.FAILED}


@pytest.mark.parametrize("interruption", [None, LOST])
def test_a_signature_counts_whatever_follows_it(interruption):
    result = result_of(
        interruption=interruption,
        success=SUCCESS,
        download=Download(base64(signed(SENT))),
        problem=Failure("MissingColdcard"),
    )
    assert parse(result.psbt).inputs == parse(signed(SENT)).inputs
    assert replace(result, psbt=None) == SignResult(
        status=SignStatus.SIGNED, may_have_signed=True, approved=True, txid=TXID
    )
    assert (bool(result), str(result)) == (True, "SIGNED")


def test_a_broadcast_counts_only_if_the_explorer_named_our_transaction():
    result = finalized(BROADCAST)
    assert (result.broadcast, result.reason, result.txid, result.psbt) == (True, "", TXID, None)
    assert result.transaction == wally.finalized(signed(SENT))
    for note in (
        "Transaction broadcast FAILED: bad-txns-inputs-missingorspent<br><br>",
        "Transaction broadcast success: <html>",
        "Transaction broadcast success: " + "0" * 64,
    ):
        result = finalized(Success(f"Transaction signed.<br><br>{note}"))
        assert (bool(result), result.broadcast, result.reason) == (True, False, note)


def test_a_broadcast_with_no_answer():
    text = "('Connection aborted.', RemoteDisconnected())"
    assert result_of(problem=Failure(text)) == failed(
        Cause.BROADCAST_LOST, text, may_have_signed=True, approved=True, txid=TXID
    )


def test_a_payment_that_is_out_although_its_result_was_lost():
    expected = failed(
        Cause.LOST_RESULT,
        "the bunker finished without sending the result",
        may_have_signed=True,
        approved=True,
        txid=TXID,
        broadcast=True,
    )
    assert result_of(success=BROADCAST, problem=Failure("hash mismatch")) == expected


def test_no_txid_is_made_up_for_a_legacy_input():
    note = Success("Transaction signed.<br><br>Transaction broadcast success: None")
    result = result_of(unsigned("p2pkh"), success=note)
    assert (result.may_have_signed, result.txid, result.broadcast) == (True, None, False)


def test_a_download_without_the_success_is_not_signed():
    assert result_of(download=Download(base64(signed(SENT)))).cause is Cause.LOST_RESULT


@pytest.mark.parametrize(
    ("answer", "cause", "approved"),
    [(SENT, Cause.BAD_SIGNATURE, True), (unsigned("p2pkh"), Cause.WRONG_TRANSACTION, False)],
    ids=["unsigned", "another's"],
)
def test_an_answer_that_does_not_verify(answer, cause, approved):
    result = result_of(success=SUCCESS, download=Download(base64(answer)))
    assert result == failed(
        cause, result.reason, may_have_signed=True, approved=approved, txid=TXID
    )


def test_a_strangers_credential_spoils_any_end():
    assert finalized(BROADCAST, strangers={"bob", "al"}) == failed(
        Cause.FOREIGN_CREDENTIALS,
        "it may have been signed on the credential of al, bob",
        may_have_signed=True,
        approved=True,
        txid=TXID,
        broadcast=True,
    )
    for end in ({"problem": Refusal("no")}, {"interruption": LOST, "sent": False}):
        assert result_of(**end).may_have_signed is False
        assert result_of(**end, strangers={"bob"}).txid == TXID


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (LOST, SignStatus.WS_ERROR),
        (ConnectError(Cause.TIMEOUT, "late"), SignStatus.TIMEOUT),
        (BunkerError(Cause.DEVICE_MISSING, "none"), SignStatus.FAILED),
    ],
)
def test_an_interruption_may_have_signed_once_the_request_is_out(error, status):
    before = failed(error.cause, error.detail, status=status)
    assert (
        result_of(interruption=error, sent=False) == outcome.of_error(SignResult, error) == before
    )
    assert result_of(interruption=error) == replace(before, may_have_signed=True, txid=TXID)
    assert (bool(before), str(before)) == (False, f"{status.name} ({error.cause}): {error.detail}")


def test_a_device_error_is_about_the_request():
    problem = Failure("Coldcard Error: new words")
    assert result_of(problem=problem).cause is Cause.BAD_PSBT
    assert outcome.of_message(Exchange(problem=problem), None, "hi", segwit=True) == MessageResult(
        status=SignStatus.FAILED, cause=Cause.BAD_MESSAGE, reason=problem.text
    )


def test_taproot_is_named_where_the_device_only_misses_key_paths():
    problem = Failure("Coldcard Error: PSBT does not contain any key path information.")
    assert result_of(problem=problem).reason == problem.text
    assert result_of(unsigned("p2tr"), problem=Refusal("no")).reason == "no"
    assert result_of(unsigned("p2tr"), problem=problem).reason == (
        f"{problem.text} (the PSBT spends Taproot, which only Edge firmware can sign)"
    )


def test_a_message():
    address = messages.ADDRESSES[True]
    exchange = Exchange(sent=True, message=MessageSigned(messages.signature("hello"), address))
    assert outcome.of_message(exchange, None, "hello", segwit=True) == MessageResult(
        status=SignStatus.SIGNED,
        may_have_signed=True,
        approved=True,
        signature=messages.signature("hello", 8),
        address=address,
        pubkey=bytes.fromhex(messages.GENERATOR),
    )
    forged = outcome.of_message(exchange, None, "other", segwit=True)
    assert (forged.cause, forged.may_have_signed) == (Cause.BAD_SIGNATURE, True)
    cut = outcome.of_message(Exchange(sent=True), LOST, "hello", segwit=True)
    assert (cut.status, cut.may_have_signed) == (SignStatus.WS_ERROR, True)


def test_a_refusals_details():
    rules = result_of(problem=Refusal("Rejected: rule #1: a, b (got 1 of 2), rule #12: c"))
    assert (rules.rule_reasons, rules.auth_failures) == ({1: "a, b (got 1 of 2)", 12: "c"}, {})
    user = result_of(problem=Refusal("User ', rule #1: \n' gave wrong auth value: replay"))
    assert (user.rule_reasons, user.auth_failures) == ({}, {", rule #1: \n": "replay"})
    assert rules.is_expected_rejection() and rules.is_expected_rejection("rule #12")
    assert not rules.is_expected_rejection("rule #2")
    assert not result_of(problem=Failure("rule #1")).is_expected_rejection("rule #1")
    assert PreviewResult(text="") and not PreviewResult(cause=Cause.BAD_PSBT)


@pytest.mark.parametrize("firmware", FIRMWARES)
async def test_change_that_is_found_false_after_approval_has_spent_budget(firmware):
    policy = {"period": 60, "rules": [{"per_period": 100_000}]}
    async with loopback(policy=policy, firmware=firmware) as pair:
        raw = pair.psbt(9_000)
        [(key, path)] = [f for f in parse(raw).outputs[1].items() if f[0][:1] == keys.PARTIAL_SIG]
        raw = changed(raw, {key: path[:-4] + b"\x63\0\0\0"}, "outputs", 1)
        result = await pair.client.submit_psbt(raw)
        assert (await pair.client.status(fresh=True)).hsm.has_spent == (9_000,)
    assert (result.cause, result.approved) == (Cause.CHANGE_FRAUD, True)
    assert (result.may_have_signed, result.txid) == (False, None)
    assert result.reason.endswith("after approving the payment, so its budget is spent)")


@pytest.mark.parametrize("finalize", [False, True])
async def test_taproot_on_edge(finalize):
    async with loopback(firmware="6.6.0X") as pair:
        raw = pair.psbt(9_000, 3, wallet="p2tr")
        result = await pair.client.submit_psbt(raw, finalize=finalize, broadcast=finalize)
    assert (result.status, result.broadcast) == (SignStatus.SIGNED, finalize)
    assert result.txid == expected_txid(parse(raw))
    assert finalize or wally.verified_signatures(result.psbt) == 3


async def test_the_terse_check_cannot_tell_a_missing_rule_and_the_reasons_can():
    async with (
        loopback(policy={"rules": [{"max_amount": 10_000}]}) as broken,
        loopback() as healthy,
    ):
        bad, good = [await pair.client.submit_psbt(pair.psbt(20_000)) for pair in (broken, healthy)]
    assert bad.is_expected_rejection("rule #1") and good.is_expected_rejection("rule #1")
    assert bad.rule_reasons == {1: "amount exceeded"}
    assert good.rule_reasons == {1: "need user(s) confirmation", 2: "amount exceeded"}
