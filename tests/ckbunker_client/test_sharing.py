"""One bunker, one PSBT slot, one set of credentials, and many users of it."""

import asyncio
from collections import Counter
from contextlib import aclosing
from random import Random

import pytest

from bunker_contract import loopback
from ckbunker_client import Cause, SignStatus
from ckbunker_client.verify.psbt import parse
from fake_bunker import VirtualClock
from tests.common import (
    ANYTHING,
    USERS,
    offer_code,
    strand_code_on_device,
    waiting_credentials,
    with_browser,
)


@pytest.mark.looptime
@pytest.mark.parametrize("slow", [False, True], ids=["instant", "with latency"])
async def test_eight_clients_never_receive_each_others_transaction(slow):
    async with loopback(policy=ANYTHING) as pair:
        if slow:
            pair.bunker.inject("latency")

        async def pay_fifty():
            causes = Counter()
            async with pair.new_client(timeout=10_000) as client:
                for _ in range(50):
                    result = await client.submit_psbt(psbt := pair.psbt(1))
                    assert not result or parse(result.psbt).tx.txid() == parse(psbt).tx.txid()
                    causes[result.cause] += 1
            return causes

        causes = sum(await asyncio.gather(*(pay_fifty() for _ in range(8))), Counter())
        assert set(causes) == ({None, Cause.SLOT_TAKEN} if slow else {None})
        assert (causes.total(), causes[None]) == (400, pair.bunker.device.hsm.approvals)


@pytest.mark.looptime
@pytest.mark.parametrize("seed", range(2))
async def test_racing_with_credentials_borrows_none_and_owns_up_to_every_signature(seed):
    """Each step takes a random time, as on a real network, so that requests cross at every point."""
    random = Random(seed)
    async with loopback(users=USERS, policy={"rules": [{"users": ["carol"]}]}) as pair:
        device, signed, results = pair.bunker.device, set(), []
        sign = device.sign_psbt

        def watched(psbt, **options):
            approvals, prompt = device.hsm.approvals, sign(psbt, **options)
            signed.update([psbt] * (device.hsm.approvals - approvals))
            device.hsm.refusals = 0
            return prompt

        device.sign_psbt = watched
        pair.bunker.inject("latency")
        for point in "page", "upload":
            pair.bunker.inject(
                "stall", at=point, times=10**6, seconds=0.01 if point == "upload" else 0.02
            )

        async def pay(auth):
            async with pair.new_client() as client:
                await asyncio.sleep(1)
                for _ in range(25):
                    await asyncio.sleep(random.random() * 3)
                    results.append(
                        (psbt := pair.psbt(1), auth, await client.submit_psbt(psbt, auth=auth))
                    )

        await asyncio.gather(
            *map(pay, [pair.credential("carol"), pair.credential("carol"), (), ()])
        )
    assert [
        result for psbt, _, result in results if psbt in signed and not result.may_have_signed
    ] == []
    assert [result for _, auth, result in results if result and not auth] == []
    assert any(result for *_, result in results) and waiting_credentials(pair.bunker) == []


@pytest.mark.looptime
async def test_calls_on_one_client_take_turns():
    async with loopback() as pair:
        pair.bunker.inject("latency")
        results = await asyncio.gather(
            *(pair.client.submit_psbt(pair.psbt(sats)) for sats in (1, 20_000, 2))
        )
    assert [result.status for result in results] == [
        SignStatus.SIGNED,
        SignStatus.REJECTED,
        SignStatus.SIGNED,
    ]


@pytest.mark.parametrize(
    "leave", [offer_code, strand_code_on_device], ids=["on the bunker", "on the device"]
)
async def test_a_waiting_credential_is_neither_borrowed_nor_disturbed_until_asked(leave):
    async with with_browser() as (pair, tab):
        await leave(pair, tab)
        assert (await pair.client.submit_psbt(pair.psbt(20_000))).cause is Cause.FOREIGN_CREDENTIALS
        assert waiting_credentials(pair.bunker) == ["alice"]
        await pair.client.discard_credentials()
        assert (await pair.client.submit_psbt(pair.psbt(20_000))).rule_reasons[
            1
        ] == "need user(s) confirmation"
        assert pair.bunker.device.hsm.spent == [0, 0]


async def test_two_authorised_payments_in_one_step_both_sign_and_no_step_is_in_the_future():
    async with loopback() as pair:
        first = pair.bunker.totp_step
        for step in first, first + 1:
            assert await pair.client.submit_psbt(pair.psbt(20_000), auth=pair.credential())
            assert pair.bunker.device.users["alice"].counter == pair.bunker.totp_step == step


async def test_a_clock_ahead_of_the_bunkers_sends_no_code():
    async with (
        loopback() as pair,
        pair.new_client(clock=VirtualClock(pair.bunker.clock.time() + 3600)) as client,
    ):
        result = await client.submit_psbt(pair.psbt(20_000), auth=pair.credential())
        assert (result.cause, pair.bunker.device.users["alice"].counter) == (Cause.CLOCK_SKEW, 0)


@pytest.mark.looptime
async def test_it_waits_for_the_person_at_the_keypad():
    async with loopback(policy={"rules": [{"local_conf": True}]}) as pair:

        async def slow_person(code):
            await asyncio.sleep(60)
            pair.bunker.local_code(code)

        assert await pair.client.submit_psbt(pair.psbt(1), confirm=slow_person)
        late = await pair.client.submit_psbt(pair.psbt(1), confirm=slow_person, timeout=30)
        assert (late.reason, late.may_have_signed) == (
            "after 30 s, still waiting for the person at the keypad",
            False,
        )
        pair.bunker.local_code((await pair.client.status()).local_code_for(psbt := pair.psbt(1)))
        assert await pair.client.submit_psbt(psbt)


async def test_the_status_is_fresh_and_a_preview_moves_no_counter():
    async with loopback() as pair:
        await pair.client.sign_message("hello", "m")
        assert (
            "tb1q9u62588spffmq4dzjxsr5l297znf3z6j5p2688"
            in (await pair.client.preview(pair.psbt(10**6))).text
        )
        hsm = (await pair.client.status()).hsm
        assert (hsm.approvals, hsm.refusals) == (0, 1)


@pytest.mark.looptime
async def test_status_updates_follow_others_and_survive_a_restart():
    async with (
        loopback() as pair,
        pair.new_client() as other,
        aclosing(pair.client.status_updates()) as updates,
    ):

        async def wait_for(approvals):
            async with asyncio.timeout(5):
                while (await anext(updates)).hsm.approvals != approvals:
                    pass

        await wait_for(0)
        await other.submit_psbt(pair.psbt(1))
        await wait_for(1)
        pair.bunker.restart_bunker()
        await asyncio.sleep(0.1)
        await other.submit_psbt(pair.psbt(1))
        await wait_for(2)
