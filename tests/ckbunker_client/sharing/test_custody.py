"""No credential is left behind, whatever ends the call that sent it."""

import asyncio
import json
import logging

import pytest

from bunker_contract import loopback
from ckbunker_client import BunkerError, Cause, MemoryTurns, Password, load_psbt
from ckbunker_client.sharing.record import UNKNOWN_PSBT, Leftovers, Record
from coldcard_model import FIRMWARES
from fake_bunker import TWO_TIER
from tests.common import MESSAGE_PATH, USERS, offer_code, strand_code_on_device, with_browser
from tests.common.standins import LoopClock, failing_late, timed

pytestmark = pytest.mark.looptime

PRIVATE = TWO_TIER | {"priv_over_ux": True}
POLICIES = pytest.mark.parametrize("policy", [TWO_TIER, PRIVATE], ids=["open", "private"])


def pay(pair, **options):
    return pair.client.submit_psbt(pair.psbt(20_000), auth=pair.credential(), **options)


def counters(pair):
    hsm = pair.bunker.device.hsm
    return hsm.approvals, hsm.refusals, hsm.spent


def left_by_a_killed_holder(**fields):
    turns = MemoryTurns()
    turns.record = Record(UNKNOWN_PSBT, leftovers=Leftovers(frozenset({"alice"})), **fields)
    return turns


@POLICIES
@pytest.mark.parametrize("fault", ["drop_before_sign", "foreign_upload"])
async def test_credentials_are_taken_back_before_the_call_returns(fault, policy):
    async with loopback(policy=policy) as pair:
        pair.bunker.inject(fault)
        assert not await pay(pair)
        assert pair.bunker.waiting_credentials == []
        decoys = policy is PRIVATE  # there the device does not say that it has none
        assert counters(pair) == (decoys, 0, [0, 0])
        assert await pair.client.submit_psbt(pair.psbt(1))
        assert counters(pair)[0] == decoys + 1


@pytest.mark.parametrize("firmware", FIRMWARES)
async def test_a_credential_stranded_on_the_device_is_taken_off_once_that_is_back(firmware):
    async with loopback(firmware=firmware) as pair:
        pair.bunker.inject("flapping_device")
        assert (await pay(pair)).cause is Cause.DEVICE_MISSING
        assert pair.bunker.waiting_credentials == []
        assert counters(pair) == (1, 0, [0, 0])
        assert not any(payment.signed for payment in pair.bunker.payments)
        assert load_psbt(pair.bunker.payments[-1].psbt)  # the decoy is well formed


async def test_a_decoy_that_is_refused_has_done_its_work_too():
    async with loopback(policy={"rules": [{"users": ["alice"], "local_conf": True}]}) as pair:
        pair.bunker.inject("flapping_device")
        await pay(pair)
        assert pair.bunker.waiting_credentials == []
        assert (await pair.client.submit_psbt(pair.psbt(1))).cause is Cause.POLICY
        assert counters(pair)[:2] == (0, 2)


@pytest.mark.parametrize(
    ("sats", "expected"),
    [(20_000, (1, 0)), (10**6, (0, 1)), (None, (1, 0))],
    ids=["signed", "refused", "approved, then failed"],
)
async def test_a_request_that_reached_the_policy_needs_no_decoy(sats, expected):
    async with loopback(policy=PRIVATE) as pair:
        psbt = pair.psbt(sats) if sats else failing_late(pair)
        await pair.client.submit_psbt(psbt, auth=pair.credential())
        await pair.client.status(fresh=True)
        assert counters(pair)[:2] == expected


async def test_no_credential_goes_with_a_psbt_that_the_device_cannot_use():
    async with loopback(policy=PRIVATE) as pair:
        psbt = pair.psbt(1, flaw="other_wallet")
        result = await pair.client.submit_psbt(psbt, auth=pair.credential())
        assert (result.cause, result.may_have_signed) == (Cause.OTHER_WALLET, False)
        assert pair.bunker.payments == []
        assert await pair.client.seconds_until_totp_step(pair.credential()) == 0


@POLICIES
async def test_a_credential_that_a_cardless_device_keeps_is_spoilt(policy):
    async with loopback(policy=policy | {"must_log": True}) as pair:
        pair.bunker.eject_sd()
        assert (await pay(pair)).cause is Cause.NO_AUDIT_LOG
        hsm = pair.bunker.device.hsm
        assert (hsm.offers, hsm.refusals) == ({"alice": (b"000000", 1)}, 1)
        async with pair.new_client() as other:
            assert (await other.status(fresh=True)).hsm.refusals == 1
            result = await other.submit_psbt(pair.psbt(1))
            assert result.cause is Cause.NO_AUDIT_LOG
            assert result.reason.startswith("a credential could not be taken off the device: ")
            assert (result.may_have_signed, hsm.refusals) == (False, 2)
            pair.bunker.insert_sd()
            assert await other.submit_psbt(pair.psbt(1))


@POLICIES
@pytest.mark.parametrize("leave", [offer_code, strand_code_on_device])
async def test_the_next_holder_takes_back_what_a_killed_one_left(leave, policy):
    async with with_browser(policy=policy) as (pair, tab):
        await leave(pair, tab)
        async with pair.new_client(turns=left_by_a_killed_holder()) as client:
            assert await client.sign_message("any call will do", MESSAGE_PATH)
        assert pair.bunker.waiting_credentials == []


async def test_taking_back_leaves_another_users_slot_alone():
    async with with_browser(users=USERS) as (pair, tab):
        await offer_code(pair, tab, "alice", 0)
        await offer_code(pair, tab, "bob", 1)
        async with pair.new_client(turns=left_by_a_killed_holder()) as client:
            assert (await client.status(fresh=True)).waiting_users == ["bob"]


async def test_what_a_killed_holder_left_on_a_cardless_device_is_spoilt():
    async with with_browser(policy=TWO_TIER | {"must_log": True}) as (pair, tab):
        await strand_code_on_device(pair, tab)
        pair.bunker.eject_sd()
        async with pair.new_client(turns=left_by_a_killed_holder()) as client:
            await client.status(fresh=True)
        assert pair.bunker.device.hsm.offers == {"alice": (b"000000", 1)}


async def test_nothing_is_signed_while_a_leftover_cannot_be_taken_back():
    async with with_browser(policy=PRIVATE) as (pair, tab):
        await strand_code_on_device(pair, tab)
        async with pair.new_client(turns=left_by_a_killed_holder()) as client:
            pair.bunker.inject("foreign_upload")
            assert (await client.submit_psbt(pair.psbt(20_000))).cause is Cause.SLOT_TAKEN
            assert pair.bunker.waiting_credentials == ["alice"]
            assert (await client.submit_psbt(pair.psbt(20_000))).cause is Cause.POLICY


async def test_a_device_that_has_rebooted_needs_no_decoy():
    async with loopback(policy=PRIVATE) as pair:
        async with pair.new_client(turns=left_by_a_killed_holder(decisions=1)) as client:
            await client.status(fresh=True)
        assert pair.bunker.payments == []


async def test_outside_hsm_mode_there_is_no_decoy_to_bother_a_person():
    async with loopback(policy=None) as pair:
        await pair.client.discard_credentials(timeout=1)
        assert pair.bunker.payments == []


@pytest.mark.parametrize(
    ("fault", "call", "grace"),
    [
        ("drop_before_sign", lambda pair: pair.client.submit_psbt(pair.psbt(1)), 1),
        ("drop_after_sign", lambda pair: pair.client.sign_message("hello", MESSAGE_PATH), 3),
    ],
)
async def test_an_unanswered_request_is_given_time_to_show_or_to_end(fault, call, grace):
    async with loopback(clock=LoopClock()) as pair, pair.new_client() as other:
        pair.bunker.inject(fault)
        assert (await call(pair)).cause is Cause.CONNECTION_LOST
        with pytest.raises(BunkerError, match=r"for the bunker to finish an interrupted request$"):
            await other.status(fresh=True, timeout=0.1)
        assert (await timed(other.status(fresh=True)))[1] == pytest.approx(grace, abs=0.3)
        assert (await timed(other.status(fresh=True)))[1] == 0


async def test_a_credential_that_cannot_be_taken_back_is_logged_and_left_to_the_next(caplog):
    async with loopback(users=USERS) as pair:
        stall = pair.bunker.inject("stall", at="before_sign")
        auth = [pair.credential("bob"), pair.credential("alice")]
        call = asyncio.create_task(pair.client.submit_psbt(pair.psbt(1), auth=auth))
        await asyncio.sleep(1)
        pair.bunker.unplug()
        stall.clear()
        assert (await call).cause is Cause.DEVICE_MISSING
        [record] = [each for each in caplog.records if each.name == "ckbunker_client"]
        assert record.levelno == logging.WARNING
        assert record.getMessage().startswith("a credential of alice, bob may still be waiting: ")
        assert sorted(pair.bunker.waiting_credentials) == ["alice", "bob"]
        pair.bunker.plug()
        async with pair.new_client() as other:
            assert (await other.submit_psbt(pair.psbt(20_000))).cause is Cause.POLICY


@pytest.mark.parametrize("private", [False, True])
async def test_each_credential_gets_a_slot_of_its_own(private):
    policy = {"rules": [{"users": ["alice", "carol", "dave"]}], "priv_over_ux": private}
    async with loopback(users=USERS, policy=policy) as pair:
        auth = [pair.credential(user) for user in ("dave", "alice", "carol")]
        assert await pair.client.submit_psbt(pair.psbt(1), auth=auth)
        crowd = [Password(f"user{number}", "a password") for number in range(6)]
        result = await pair.client.submit_psbt(pair.psbt(1), auth=crowd)
        assert result.cause is Cause.BAD_REQUEST
        assert result.reason == f"6 credentials, but the bunker has {4 + private} slots"


async def test_an_unknown_user_does_not_take_a_known_ones_slot():
    sent = []
    async with (
        loopback(users={name: USERS[name] for name in ("alice", "carol")}) as pair,
        pair.new_client(listen=lambda frames, replies: sent.extend(frames)) as client,
    ):
        auth = [Password("nobody", "a password"), pair.credential("alice")]
        result = await client.submit_psbt(pair.psbt(1), auth=auth)
    assert result.auth_failures == {"nobody": "unknown user"}
    named = [json.loads(frame)["args"] for frame in sent if "auth_set_name" in frame]
    assert named == [[0, "alice"], [1, "nobody"]]


async def test_discarding_finds_a_credential_that_the_status_does_not_show_yet():
    async with loopback() as pair:
        pair.bunker.device.offer_credential("alice", b"123456", pair.bunker.totp_step)
        pair.bunker.inject("stall", seconds=5)
        with pytest.raises(BunkerError, match=r"still waiting for credentials to be taken back$"):
            await pair.client.discard_credentials(timeout=1)
    assert pair.bunker.waiting_credentials == []


@pytest.mark.parametrize("card_missing", [False, True])
async def test_a_client_with_no_socket_yet_opens_one_to_disarm_a_leftover(card_missing):
    async with with_browser() as (pair, tab):
        await strand_code_on_device(pair, tab)
        turns = left_by_a_killed_holder()
        turns.record.leftovers.card_missing = card_missing
        client = pair.new_client(turns=turns)
        status = await client.status(fresh=True)
        await client.close()
        assert status.hsm.pending_auth == card_missing
        assert pair.bunker.device.hsm.offers in ({}, {"alice": (b"000000", 1)})
