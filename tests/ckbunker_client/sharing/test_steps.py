"""Workers with one TOTP secret cost no refusal, and a test's steps hold up nobody else."""

import asyncio
import time

import pytest

from bunker_contract import loopback
from ckbunker_client import BunkerError, Cause, Code, MemoryTurns, Password, Totp
from ckbunker_client.sharing.record import Record, Reservation, UsedStep
from ckbunker_client.sharing.steps import UsedTotpSteps
from fake_bunker import ALICE_SECRET, VirtualClock
from tests.common import USERS
from tests.common.standins import LoopClock, timed

pytestmark = pytest.mark.looptime

ALICE = Totp("alice", ALICE_SECRET)
BOB = Totp("bob", ALICE_SECRET)
NEEDS_ALICE = {"rules": [{"users": ["alice"]}, {"max_amount": 10}]}
STEP = 60_000_000


def pay(pair, client=None, auth=ALICE, **options):
    return (client or pair.client).submit_psbt(pair.psbt(20_000), auth=auth, **options)


async def test_payments_in_one_step_all_sign_and_no_step_is_in_the_future():
    async with loopback() as pair, pair.new_client() as other:
        for step, client in enumerate([pair.client, other, other], STEP):
            assert await pay(pair, client)
            assert pair.bunker.device.users["alice"].counter == pair.bunker.totp_step == step


async def test_the_worker_that_has_waited_longest_gets_the_next_step():
    class Eager(LoopClock):
        lateness = 0

        async def sleep(self, seconds):
            await super().sleep(seconds + self.lateness)

    async with loopback(clock=LoopClock(), policy=NEEDS_ALICE) as pair:
        order = []

        async def work(number):
            clock = Eager()
            clock.lateness = number / 2  # so the first always wakes first
            async with pair.new_client(clock=clock) as client:
                for _ in range(2):
                    assert await pay(pair, client)
                    order.append((number, pair.bunker.totp_step - STEP))

        await asyncio.gather(*map(work, range(3)))
    assert order == [(0, 0), (1, 1), (2, 2), (0, 3), (1, 4), (2, 5)]


async def test_a_step_is_waited_for_without_the_turn_and_within_the_timeout():
    async with loopback(clock=LoopClock()) as pair, pair.new_client() as other:
        assert await pay(pair)
        await asyncio.sleep(10)
        assert await other.seconds_until_totp_step(ALICE) == pytest.approx(20)
        waiting = asyncio.create_task(pay(pair, other, timeout=5))
        await asyncio.sleep(1)
        assert await pair.client.submit_psbt(pair.psbt(1), timeout=1)
        assert (await waiting).reason == "after 5 s, still waiting for the next TOTP step"

        # The call that gave up keeps the step from later ones, but only for a moment.
        _, seconds = await timed(pair.client.wait_for_totp_step([ALICE]))
        assert seconds == pytest.approx(17, abs=0.01)
        assert await pay(pair, timeout=0.1)


async def test_a_call_is_not_held_up_by_its_own_clients_wait():
    async with loopback(clock=LoopClock()) as pair:
        assert await pay(pair)
        await pair.client.wait_for_totp_step(ALICE)
        assert await pay(pair, timeout=0.1)


async def test_a_wrong_code_uses_no_step_and_a_replayed_one_frees_none():
    async with loopback() as pair:
        left = pair.client.seconds_until_totp_step
        wrong = Code("alice", "000000")
        assert (await pay(pair, auth=wrong)).auth_failures == {"alice": "mismatch"}
        assert await left(ALICE) == 0
        first = Code("alice", pair.bunker.code(), STEP)
        assert await pay(pair, auth=first)
        assert await left(ALICE) == 30
        assert await pay(pair)
        assert (await pay(pair, auth=first)).auth_failures == {"alice": "replay"}
        assert await left(ALICE) == 30


async def test_a_wrong_secret_is_tried_once_a_step_and_a_password_uses_none():
    async with loopback(users=USERS) as pair:
        assert (await pay(pair, auth=BOB)).auth_failures == {"bob": "mismatch"}
        await pay(pair, auth=Password("alice", "a password"))
        assert await pair.client.seconds_until_totp_step(BOB) == 30
        assert await pair.client.seconds_until_totp_step(ALICE) == 0


@pytest.mark.parametrize(("ahead", "cause"), [(30, None), (31, Cause.CLOCK_SKEW), (-3600, None)])
async def test_a_clock_ahead_of_the_bunkers_sends_no_code(ahead, cause):
    async with loopback() as pair:
        clock = VirtualClock(pair.bunker.clock.time() + ahead)
        async with pair.new_client(clock=clock) as client:
            assert (await pay(pair, client)).cause is cause
    assert len(pair.bunker.payments) == (cause is None)


def test_only_a_code_can_be_from_the_future():
    steps = UsedTotpSteps(Record(), VirtualClock())
    assert steps.choose([Password("carol", "a password")], 3600) == {"carol": STEP}
    assert steps.choose([Code("bob", "123456", STEP - 1), ALICE], None) == {
        "bob": STEP - 1,
        "alice": STEP,
    }
    with pytest.raises(BunkerError, match="bad_request: a code names a TOTP step in the future"):
        steps.choose([Code("bob", "123456", STEP + 1)], 0)
    with pytest.raises(BunkerError, match="clock_skew: our clock is 31 s ahead"):
        steps.choose([Code("bob", "123456")], 31)
    assert UsedTotpSteps(Record(), VirtualClock(0)).choose([ALICE], 0) == {"alice": 1}


@pytest.mark.parametrize(
    ("ahead", "simulated", "seconds"),
    [
        (-1, False, 0),
        (0, False, 20),
        (0, True, 20),
        (1, False, 50),
        (2, False, 80),
        (3, False, 0),
        (1, True, 0),
    ],
)
def test_another_hosts_step_is_waited_for_but_not_a_fast_clocks(ahead, simulated, seconds):
    record = Record(steps={"alice": UsedStep(STEP + ahead, simulated)})
    steps = UsedTotpSteps(record, VirtualClock(STEP * 30 + 10))
    assert steps.seconds_until_unused([BOB, ALICE]) == seconds
    assert steps.seconds_until_unused([Code("alice", "123456")]) == 0


@pytest.mark.parametrize(
    ("offset", "simulated"), [(0, False), (1, False), (1.5, True), (-30, True)]
)
def test_a_step_says_whether_a_real_clock_named_it(offset, simulated, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: STEP * 30)
    record = Record(steps={"alice": UsedStep(5, False)})
    steps = UsedTotpSteps(record, VirtualClock(time.time() + offset))
    steps.mark_used("alice", 7)
    assert record.steps == {"alice": UsedStep(7, simulated)}
    steps.unmark("alice")
    assert record.steps == {"alice": UsedStep(5, False)}


async def test_a_fake_does_not_inherit_the_steps_of_one_that_had_its_address():
    turns = MemoryTurns()
    for _ in range(2):
        async with loopback() as pair, pair.new_client(turns=turns) as client:
            assert await pay(pair, client)
            assert pair.bunker.totp_step == STEP


@pytest.mark.parametrize(("event", "steps_waited"), [("reset", 0), ("reboot", 1)])
async def test_a_reset_forgets_the_steps_and_a_reboot_does_not(event, steps_waited):
    async with loopback() as pair:
        assert await pay(pair)
        getattr(pair.bunker, event)()
        assert await pay(pair)
        assert pair.bunker.totp_step == STEP + steps_waited


async def test_a_restart_of_the_bunker_alone_forgets_no_step():
    async with loopback() as pair:
        assert await pay(pair)
        pair.bunker.restart_bunker()
        async with pair.new_client() as later:
            assert await pay(pair, later)


@pytest.mark.parametrize(("into_step", "seconds"), [(0, 2), (1.5, 0.5), (2, 0), (20, 0)])
def test_a_step_is_kept_for_an_earlier_call_for_two_seconds(into_step, seconds):
    record = Record(reservations={"alice": Reservation(STEP, arrival=5)})
    steps = UsedTotpSteps(record, VirtualClock(STEP * 30 + into_step))
    assert steps.seconds_to_wait([ALICE], arrival=6) == seconds
    assert bool(record.reservations) == bool(seconds)
