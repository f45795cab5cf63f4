"""One bunker, one PSBT slot, one set of credentials, and many users of it."""

import asyncio

import pytest

from bunker_contract import loopback
from ckbunker_client import BunkerError, Cause, MemoryTurns, SignStatus
from ckbunker_client.sharing.record import UNKNOWN_PSBT
from ckbunker_client.wire import frames
from ckbunker_client.wire.exchange import Exchange
from tests.common import (
    ANYTHING,
    MESSAGE_PATH,
    USERS,
    offer_code,
    strand_code_on_device,
    submit,
    upload,
    with_browser,
)
from tests.common.standins import LoopClock, failing_late, pages, timed, with_pushes

pytestmark = pytest.mark.looptime

CAROL_ONLY = {"users": USERS, "policy": {"rules": [{"users": ["carol"]}]}}
LOCAL_CONF = {"rules": [{"local_conf": True}]}


async def test_eight_clients_all_get_their_payments_signed_in_the_order_they_came():
    async with loopback(policy=ANYTHING, poll_seconds=None) as pair:
        pair.bunker.inject("latency")
        order = []

        async def pay(number):
            async with pair.new_client() as client:
                for _ in range(3):
                    assert await client.submit_psbt(pair.psbt(1))
                    order.append(number)

        await asyncio.gather(*map(pay, range(8)))
    assert order == [*range(8)] * 3
    assert pair.bunker.hazards == []


async def test_calls_on_one_client_take_turns():
    async with loopback() as pair:
        pair.bunker.inject("latency")
        calls = [pair.client.submit_psbt(pair.psbt(sats)) for sats in (1, 20_000, 2)]
        assert [result.cause for result in await asyncio.gather(*calls)] == [
            None,
            Cause.POLICY,
            None,
        ]


async def test_two_fakes_in_memory_never_share_a_turn_and_touch_no_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("CKBUNKER_TURN_DIR", str(tmp_path / "turns"))
    async with loopback() as one, loopback() as other, one.client.turn():
        assert await other.client.submit_psbt(other.psbt(1), timeout=1)
    assert list(tmp_path.iterdir()) == []


async def test_a_held_turn_keeps_other_clients_waiting_but_not_a_plain_status():
    async with loopback() as pair, pair.new_client() as other:
        async with pair.client.turn():
            result = await other.submit_psbt(pair.psbt(1), timeout=5)
            assert (result.status, result.may_have_signed) == (SignStatus.TIMEOUT, False)
            assert (
                result.reason == "after 5 s, still waiting for the turn, which another client has"
            )
            with pytest.raises(BunkerError, match="waiting for the turn"):
                await other.status(fresh=True, timeout=5)
            assert (await other.status(timeout=1)).connected
        assert pair.bunker.payments == []
        assert await other.submit_psbt(pair.psbt(1), timeout=1)


async def test_the_turn_is_its_tasks_and_their_childrens_and_nobody_elses():
    async with loopback() as pair:
        client = pair.client
        inside = asyncio.Event()

        async def bystander():
            await inside.wait()
            return await client.submit_psbt(pair.psbt(1), timeout=5)

        async def late_child():
            await asyncio.sleep(20)
            return await client.submit_psbt(pair.psbt(1), timeout=5)

        outsider = asyncio.create_task(bystander())
        async with client.turn(), client.turn():
            inside.set()
            assert all(await asyncio.gather(*(client.submit_psbt(pair.psbt(1)) for _ in "ab")))
            assert (await outsider).reason.endswith("an earlier call on this client")
            child = asyncio.create_task(late_child())
        async with pair.new_client() as other, other.turn():
            assert (await child).reason.endswith("the turn, which another client has")


async def test_calls_that_a_turn_leaves_running_or_queued_keep_others_away():
    async with loopback(poll_seconds=None) as pair, pair.new_client() as other:
        pair.bunker.inject("latency")
        async with pair.client.turn():
            calls = [asyncio.create_task(pair.client.submit_psbt(pair.psbt(1))) for _ in "abc"]
            await asyncio.sleep(0.1)
            calls.append(asyncio.create_task(other.submit_psbt(pair.psbt(1))))
        assert all(await asyncio.gather(*calls))
    assert pair.bunker.hazards == []


async def test_only_a_fresh_status_asks_the_device():
    async with loopback() as pair:
        await pair.client.sign_message("hello", "m")
        assert (await pair.client.status()).hsm.refusals == 0
        assert "GET /setup" not in pages(pair.bunker)
        await with_pushes(pair.client)
        async with pair.client.turn():
            assert (await pair.client.status(fresh=True)).hsm.refusals == 1


async def test_a_fresh_status_waits_for_a_browsers_signature():
    async with with_browser() as (pair, tab):
        pair.bunker.inject("stall", seconds=7)
        await upload(tab, psbt := pair.psbt(1))
        await tab.send(frames.submit(psbt))
        with pytest.raises(
            BunkerError, match=r"for someone else's request to end, such as a browser's$"
        ):
            await pair.client.status(fresh=True, timeout=3)
        status, seconds = await timed(pair.client.status(fresh=True))
        assert (status.hsm.approvals, 4 <= seconds <= 4.5) == (1, True)
        assert len(pages(pair.bunker)) < 30
    assert pair.bunker.hazards == []


async def test_pushes_stand_in_for_the_page_while_nobody_else_is_at_work_but_not_for_long():
    async with loopback(**CAROL_ONLY) as pair:
        await with_pushes(pair.client)
        before = len(pages(pair.bunker))
        assert await pair.client.submit_psbt(pair.psbt(1), auth=pair.credential("carol"))
        assert (await pair.client.submit_psbt(pair.psbt(1))).cause is Cause.POLICY
        assert await pair.client.submit_psbt(pair.psbt(1), auth=pair.credential("carol"))
        assert pages(pair.bunker)[before:] == []
        pair.bunker.advance(10)
        await pair.client.submit_psbt(pair.psbt(1))
        assert pages(pair.bunker)[before:] == ["GET /"]


@pytest.mark.parametrize("pushes", [False, True])
@pytest.mark.parametrize(
    ("leave", "place"),
    [(offer_code, "the bunker, for alice"), (strand_code_on_device, "the device")],
)
async def test_a_waiting_credential_is_neither_borrowed_nor_disturbed_until_asked(
    leave, place, pushes
):
    async with with_browser() as (pair, tab):
        if pushes:
            await with_pushes(pair.client)
        await leave(pair, tab)
        for _ in range(2):
            result = await pair.client.submit_psbt(pair.psbt(20_000))
            assert result.cause is Cause.FOREIGN_CREDENTIALS
            assert result.reason == (
                f"someone else's credential waits on {place}; "
                "if it was abandoned, call discard_credentials()"
            )
        assert pair.bunker.waiting_credentials == ["alice"]
        await pair.client.discard_credentials()
        assert (await pair.client.status()).hsm.pending_auth == 0
        result = await pair.client.submit_psbt(pair.psbt(20_000))
        assert result.rule_reasons[1] == "need user(s) confirmation"
        assert pair.bunker.device.hsm.spent == [0, 0]


@pytest.mark.parametrize("pushes", [False, True])
async def test_a_browser_that_submits_during_our_preview_does_not_get_our_password(pushes):
    async with with_browser(**CAROL_ONLY) as (pair, tab):
        await tab.socket()
        if pushes:
            await with_pushes(pair.client)
        pair.bunker.inject("latency")
        mine, theirs = pair.psbt(1), pair.psbt(2)
        call = asyncio.create_task(pair.client.submit_psbt(mine, auth=pair.credential("carol")))
        await asyncio.sleep(0.1)
        await tab.send(frames.upload(theirs))
        await tab.send(frames.submit(theirs))
        assert await call
    outcomes = [(payment.psbt, payment.outcome) for payment in pair.bunker.payments]
    assert outcomes == [(theirs, "refused"), (mine, "signed")]


async def test_a_credential_that_appears_during_our_preview_stops_the_payment():
    async with loopback(users=USERS) as pair:
        await with_pushes(pair.client)
        pair.bunker.inject("foreign_credential", at="preview")
        result = await pair.client.submit_psbt(pair.psbt(1), auth=pair.credential("carol"))
    assert (result.cause, result.may_have_signed) == (Cause.FOREIGN_CREDENTIALS, False)
    assert pair.bunker.payments == []


async def test_it_waits_for_the_person_at_the_keypad():
    async with loopback(policy=LOCAL_CONF) as pair:

        async def slow_person(code):
            await asyncio.sleep(60)
            assert (await pair.client.status(fresh=True)).local_code == code
            pair.bunker.local_code()  # the right one for the PSBT in the slot

        assert await pair.client.submit_psbt(pair.psbt(1), confirm=slow_person)
        late = await pair.client.submit_psbt(pair.psbt(1), confirm=slow_person, timeout=30)
        assert late.reason == "after 30 s, still waiting for the person at the keypad"
        assert not late.may_have_signed
        pair.bunker.local_code((await pair.client.status()).local_code_for(psbt := pair.psbt(1)))
        assert await pair.client.submit_psbt(psbt)


async def test_nobody_is_asked_for_a_code_that_no_rule_needs():
    async with loopback() as pair:
        assert await pair.client.submit_psbt(
            pair.psbt(20_000), auth=pair.credential(), confirm=pytest.fail
        )


@pytest.mark.parametrize("late", [False, True], ids=["refused", "approved, then failed"])
async def test_a_confirmation_code_that_another_request_used_up_is_not_relied_on(late):
    policy = {"rules": [{"local_conf": True}, {"max_amount": 10}]}
    async with with_browser(policy=policy) as (pair, tab):

        async def overtaken(code):
            pair.bunker.local_code(code)
            await submit(tab, failing_late(pair) if late else pair.psbt(20))

        result = await pair.client.submit_psbt(psbt := pair.psbt(100), confirm=overtaken)
    assert result.cause is Cause.SLOT_TAKEN
    assert result.reason == "another request used up the confirmation code"
    assert psbt not in [payment.psbt for payment in pair.bunker.payments]


async def test_a_lost_device_is_waited_for_without_the_turn_for_one_poll_and_retry():
    async with loopback(clock=LoopClock()) as pair, pair.new_client() as other:
        assert await pair.client.submit_psbt(pair.psbt(1))
        pair.bunker.unplug()
        assert not (await other.status(fresh=True)).connected
        calls = [client.submit_psbt(pair.psbt(1)) for client in (pair.client, other)]
        results, seconds = await timed(asyncio.gather(*calls))
        assert seconds == pytest.approx(25, abs=0.01)
        for result in results:
            assert (result.status, result.cause) == (SignStatus.FAILED, Cause.DEVICE_MISSING)
            assert not result.may_have_signed
            assert result.reason == (
                "the bunker has had no Coldcard for 25 s: "
                "it is unplugged or shut down, or the bunker dropped it"
            )
        hurried = await other.sign_message("hello", MESSAGE_PATH, timeout=3)
        assert (
            str(hurried) == "FAILED (device_missing): after 3 s, the bunker still has no Coldcard"
        )

        asyncio.get_running_loop().call_later(5, pair.bunker.plug)
        pair.bunker.inject("stall", at="submit", seconds=35)
        slow = await other.submit_psbt(pair.psbt(1), timeout=30)
        assert slow.reason.endswith("the device, which has the request and is slow to answer")
        assert slow.may_have_signed


@pytest.mark.parametrize("link", ["new", "established", "slow"])
async def test_an_unplug_that_the_bunker_has_not_noticed_is_known_to_have_signed_nothing(link):
    async with loopback(poll_seconds=None) as pair:

        async def route(protocol):
            await pair.route(protocol)
            if link == "slow":
                receive = protocol.data_received
                later = asyncio.get_running_loop().call_later
                protocol.data_received = lambda data: later(0.3, receive, data)

        async with pair.new_client(route=route) as client:
            if link != "new":
                await asyncio.sleep(1)
                assert await client.submit_psbt(pair.psbt(1))
            pair.bunker.unplug()
            result = await client.submit_psbt(pair.psbt(1))
    assert (result.cause, result.may_have_signed) == (Cause.DEVICE_MISSING, False)


@pytest.mark.parametrize("point", ["before_sign", "after_sign"])
async def test_a_payment_that_the_poll_crosses_is_named_and_not_sent_again(point):
    async with loopback() as pair:
        pair.bunker.inject("poll_crosses_payment", at=point)
        result = await pair.client.submit_psbt(pair.psbt(1))
        assert result.cause is Cause.DEVICE_MISSING
        assert len(pair.bunker.payments) == 1
        assert await pair.client.submit_psbt(pair.psbt(1))
    assert pair.bunker.hazards == []


@pytest.mark.parametrize("auth", [(), ["alice"]], ids=["signing", "preview"])
async def test_any_failure_after_which_the_device_is_gone_is_put_down_to_that(auth):
    async with loopback() as pair:
        pair.bunker.inject("stall", at="preview" if auth else "submit", seconds=2)
        auth = [pair.credential(user) for user in auth]
        call = asyncio.create_task(pair.client.submit_psbt(pair.psbt(1), auth=auth))
        await asyncio.sleep(1)
        pair.bunker.server().status.clear_psbt()
        pair.bunker.unplug()
        pair.bunker.poll()
        result = await call
    assert (result.cause, result.may_have_signed) == (Cause.DEVICE_MISSING, not auth)
    assert auth or result.reason.endswith("lost its Coldcard during the request: hash mismatch")


async def test_another_coldcard_has_another_turn():
    async with loopback() as pair:
        async with pair.client.turn():
            pair.bunker.reset({"serial": "2050395F4833"})
            result = await pair.client.submit_psbt(pair.psbt(1))
            assert result.reason == "the bunker now has another Coldcard"
        assert await pair.client.submit_psbt(pair.psbt(1))


@pytest.mark.parametrize(
    ("point", "words"),
    [("page", "the bunker"), ("upgrade", "the bunker"), ("preview", "the device's preview")],
)
@pytest.mark.parametrize("known", [False, True], ids=["first call", "later call"])
async def test_a_timeout_names_what_was_slow(point, words, known):
    async with loopback() as pair:
        if known:
            await pair.client.status(fresh=True)
        pair.bunker.inject("stall", at=point, seconds=5)
        result = await pair.client.submit_psbt(pair.psbt(1), auth=pair.credential(), timeout=1)
    assert result.reason == f"after 1 s, still waiting for {words}"


async def test_the_device_is_asked_before_a_request_only_if_its_status_may_be_out_of_date():
    async with loopback(**CAROL_ONLY) as pair:
        client = pair.client
        carol = pair.credential("carol")

        async def asks(call):
            before = pages(pair.bunker).count("GET /setup")
            await call
            return pages(pair.bunker).count("GET /setup") - before

        assert await asks(client.submit_psbt(pair.psbt(1), auth=carol)) == 0
        assert await asks(client.sign_message("hello", MESSAGE_PATH)) == 0
        assert await asks(client.wait_for_totp_step(carol)) == 0
        assert await asks(client.status(fresh=True)) == 1
        assert await asks(client.submit_psbt(failing_late(pair), auth=carol)) == 0
        assert await asks(client.submit_psbt(pair.psbt(1))) == 1
        assert await asks(client.submit_psbt(pair.psbt(1))) == 0


async def test_the_record_counts_decisions_and_vouches_for_nothing_while_the_device_is_asked():
    turns = MemoryTurns()
    async with loopback() as pair, pair.new_client(turns=turns) as client:
        for sats in 1, 20_000, 2:
            await client.submit_psbt(pair.psbt(sats))
        assert turns.record.decisions == 3
        pair.bunker.inject("latency", seconds=150)
        call = asyncio.create_task(client.status(fresh=True))
        await asyncio.sleep(1)
        assert turns.record.psbt_hash == UNKNOWN_PSBT
        await call


async def test_a_payment_with_a_credential_costs_one_ping_and_two_requests(monkeypatch):
    async with loopback(**CAROL_ONLY) as pair:
        await with_pushes(pair.client)
        writes = []
        monkeypatch.setattr(Exchange, "answered_in", lambda self, _: writes.append(self.frames))
        assert await pair.client.submit_psbt(pair.psbt(1), auth=pair.credential("carol"))
    assert [bool(frames) for frames in writes] == [False, True, True]


async def test_a_browser_that_signs_the_psbt_that_we_left_is_waited_for():
    async with with_browser() as (pair, tab):
        await with_pushes(pair.client)
        await pair.client.preview(psbt := pair.psbt(1))
        pair.bunker.inject("stall", seconds=3)
        await tab.send(frames.submit(psbt))
        await asyncio.sleep(1)
        assert await pair.client.submit_psbt(pair.psbt(2))
    assert pair.bunker.hazards == []


async def test_a_device_that_was_unplugged_while_the_person_typed_is_sent_nothing():
    async with loopback(policy=LOCAL_CONF, poll_seconds=None) as pair:
        result = await pair.client.submit_psbt(pair.psbt(1), confirm=lambda _: pair.bunker.unplug())
    assert (result.cause, pair.bunker.payments) == (Cause.DEVICE_MISSING, [])


async def test_a_preview_that_crosses_a_request_with_credentials_goes_no_further():
    async with with_browser(users=USERS) as (pair, tab):
        await with_pushes(pair.client)
        await tab.socket()
        pair.bunker.inject("stall", at="upload", seconds=2)
        call = asyncio.create_task(
            pair.client.submit_psbt(pair.psbt(1), auth=pair.credential("carol"))
        )
        await asyncio.sleep(1.9)
        pair.bunker.server().status.busy_signing = True  # as while a credential is passed on
        await offer_code(pair, tab)
        pair.bunker.inject("stall", at="preview", seconds=1)
        pair.bunker.inject("latency")
        result = await call
    assert (result.cause, result.may_have_signed) == (Cause.FOREIGN_CREDENTIALS, True)
    assert result.reason == "the upload crossed someone else's request, which may sign it"


async def test_a_plain_status_that_times_out_says_so():
    async with loopback() as pair:
        pair.bunker.inject("stall", at="page", seconds=5)
        with pytest.raises(BunkerError, match=r"after 1 s, still waiting for the bunker$"):
            await pair.client.status(timeout=1)
