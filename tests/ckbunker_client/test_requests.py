"""What each call asks for, and what it refuses to send."""

from unittest.mock import Mock

import pytest

from bunker_contract import loopback
from ckbunker_client import Cause, SignStatus, verify
from tests.common import ANYTHING, MESSAGE_PATH

pytestmark = pytest.mark.looptime


@pytest.mark.parametrize(
    ("address_format", "starts"),
    [("segwit", "tb1q"), ("p2wpkh", "tb1q"), ("classic", ("m", "n")), ("p2pkh", ("m", "n"))],
)
async def test_a_message_is_signed_by_the_kind_of_address_asked_for(address_format, starts):
    async with loopback() as pair:
        result = await pair.client.sign_message("x" * 240, MESSAGE_PATH, address_format)
    assert result and result.address.startswith(starts)


@pytest.mark.parametrize(
    ("arguments", "cause", "words"),
    [
        (("hello", "m", "p2tr"), Cause.BAD_REQUEST, "one of segwit, p2wpkh, classic, p2pkh"),
        (("x" * 241, "m"), Cause.BAD_MESSAGE, "ASCII, up to 240"),
        (("hello", "m" * 241), Cause.BAD_MESSAGE, "ASCII, up to 240"),
        (("héllo", "m"), Cause.BAD_MESSAGE, "ASCII, up to 240"),
    ],
)
async def test_a_message_that_could_do_harm_is_not_sent(arguments, cause, words):
    async with loopback(policy=ANYTHING) as pair:
        result = await pair.client.sign_message(*arguments)
    assert result.cause is cause and words in result.reason
    assert not pair.bunker.journal.entries


async def test_a_payment_that_makes_no_sense_is_not_sent():
    async with loopback() as pair:
        unfinished = await pair.client.submit_psbt(pair.psbt(1), broadcast=True)
        twice = await pair.client.submit_psbt(pair.psbt(1), auth=[pair.credential()] * 2)
    assert str(unfinished) == "FAILED (bad_request): broadcast=True needs finalize=True"
    assert str(twice) == "FAILED (bad_request): two credentials are for the same user"
    assert not pair.bunker.journal.entries


@pytest.mark.parametrize(("finalize", "broadcast"), [(False, False), (True, False), (True, True)])
async def test_only_what_is_asked_for_is_finalized_or_broadcast(finalize, broadcast):
    async with loopback() as pair:
        result = await pair.client.submit_psbt(pair.psbt(1), finalize=finalize, broadcast=broadcast)
    assert result.status is SignStatus.SIGNED
    assert (bool(result.transaction), bool(pair.bunker.broadcasts)) == (finalize, broadcast)


async def test_a_preview_is_whole_and_moves_no_counter():
    async with loopback() as pair:
        result = await pair.client.preview(pair.psbt(10**6))
        hsm = (await pair.client.status(fresh=True)).hsm
    assert "tb1q9u62588spffmq4dzjxsr5l297znf3z6j5p2688" in result.text
    assert (hsm.approvals, hsm.refusals) == (0, 0)


@pytest.mark.parametrize("shown", [{"psbt_hash": "0" * 64}, {"psbt_preview": "Wait..."}])
async def test_anothers_preview_is_never_given_as_ours(shown):
    async with loopback() as pair:

        def overtake(frames, replies):
            for name, value in shown.items():
                setattr(pair.bunker.server().status, name, value)

        async with pair.new_client(listen=overtake) as client:
            result = await client.preview(pair.psbt(1))
    assert (result.text, result.cause) == (None, Cause.SLOT_TAKEN)
    assert result.reason == "another upload replaced ours before it was read"


async def test_the_answer_is_checked_against_the_devices_own_keys(monkeypatch):
    async with loopback() as pair:
        signed_psbt = Mock(wraps=verify.signed_psbt)
        monkeypatch.setattr(verify, "signed_psbt", signed_psbt)
        assert await pair.client.submit_psbt(pair.psbt(1))
    assert bytes.fromhex(pair.bunker.device.fingerprint) in signed_psbt.call_args.args


@pytest.mark.parametrize("auth", ["SEKRET", ("alice", "SEKRET")], ids=["bare", "pair"])
@pytest.mark.parametrize("call", ["submit_psbt", "wait_for_totp_step", "seconds_until_totp_step"])
def test_a_secret_given_in_place_of_a_credential_is_named_and_not_shown(
    bunker, sync_bunker_client, call, auth
):
    psbt = [bunker.psbt(5)] if call == "submit_psbt" else []
    with pytest.raises(TypeError, match="auth takes a Totp, Password") as raised:
        getattr(sync_bunker_client, call)(*psbt, auth=auth)

    ours = raised.traceback[1:].filter(raised)
    assert "SEKRET" not in repr([each.frame.getargs() for each in ours])
    assert not bunker.payments
