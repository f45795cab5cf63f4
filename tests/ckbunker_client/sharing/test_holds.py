"""A caller may give up, but its request is never abandoned."""

import asyncio
import gc
from contextlib import suppress

import pytest

from bunker_contract import loopback
from bunker_contract.testing.harness import serve_in_thread
from ckbunker_client import BunkerClient, BunkerError, Cause, MemoryTurns, SignStatus, Totp
from ckbunker_client.cleanup import Cleanup
from fake_bunker import ALICE_SECRET, TWO_TIER, FakeBunker
from tests.common import run
from tests.common.standins import LoopClock, timed, with_pushes

looptime = pytest.mark.looptime


def start_paying(pair, client=None, **options):
    call = (client or pair.client).submit_psbt(pair.psbt(20_000), auth=pair.credential(), **options)
    return asyncio.create_task(call)


@looptime
@pytest.mark.parametrize("ending", ["timeout", "cancellation"])
async def test_the_caller_is_let_go_at_once_and_the_turn_only_after_the_answer(ending):
    async with loopback() as pair, pair.new_client() as other:
        pair.bunker.inject("stall", at="submit", seconds=9)
        first = start_paying(pair, timeout=5 if ending == "timeout" else None)
        if ending == "cancellation":
            asyncio.get_running_loop().call_later(5, first.cancel)
        assert (await timed(asyncio.wait([first])))[1] == 5
        assert first.cancelled() or first.result().status is SignStatus.TIMEOUT
        for client, wait in (other, 4), (pair.client, 0):
            second, seconds = await timed(client.submit_psbt(pair.psbt(20_000)))
            assert (second.cause, seconds) == (Cause.POLICY, wait)
        assert pair.bunker.device.hsm.approvals == 1
    assert pair.bunker.hazards == []


@looptime
@pytest.mark.parametrize("private", [False, True])
async def test_a_cancelled_call_still_takes_its_credential_back(private):
    async with loopback(policy=TWO_TIER | {"priv_over_ux": private}) as pair:
        pair.bunker.inject("stall", at="submit", seconds=5)
        pair.bunker.inject("foreign_upload")
        call = start_paying(pair)
        await asyncio.sleep(1)
        assert pair.bunker.waiting_credentials == ["alice"]
        call.cancel()
        await asyncio.sleep(5)
        assert pair.bunker.waiting_credentials == []


@looptime
async def test_a_call_that_times_out_inside_a_turn_is_finished_before_the_next():
    async with loopback() as pair, pair.client.turn():
        pair.bunker.inject("stall", at="submit", seconds=5)
        assert (await start_paying(pair, timeout=1)).status is SignStatus.TIMEOUT
        assert (await pair.client.status(fresh=True)).hsm.approvals == 1


@looptime
async def test_a_fresh_status_that_times_out_keeps_the_turn_until_the_device_has_answered():
    async with loopback() as pair, pair.new_client() as other:
        await other.status(fresh=True)
        await pair.client.status()
        pair.bunker.inject("latency", seconds=150)  # a status takes 5 s
        with suppress(Exception):
            await pair.client.status(fresh=True, timeout=1)
        result = await other.submit_psbt(pair.psbt(1), timeout=1)
        assert result.reason.endswith("the turn, which another client has")
    assert pair.bunker.hazards == []


@looptime
async def test_close_gives_a_running_call_its_answer_and_ends_those_that_wait():
    async with loopback() as pair:
        pair.bunker.inject("stall", seconds=8)
        running = start_paying(pair)
        await asyncio.sleep(1)
        waiting = asyncio.create_task(pair.client.submit_psbt(pair.psbt(1)))
        await asyncio.sleep(1)
        assert (await timed(pair.client.close()))[1] == 6
        assert await running
        result = await waiting
        assert (result.cause, result.reason) == (Cause.CONNECTION_LOST, "the client was closed")
        assert len(pair.bunker.payments) == 1
        with pytest.raises(RuntimeError, match="the client is closed"):
            await pair.client.status()
        async with pair.client:
            assert await pair.client.submit_psbt(pair.psbt(1))


@looptime
async def test_a_close_that_is_cancelled_goes_on():
    async with loopback() as pair:
        pair.bunker.inject("stall", seconds=8)
        await start_paying(pair, timeout=1)
        with suppress(TimeoutError):
            await asyncio.wait_for(pair.client.close(), 1)
        async with pair.client:
            assert pair.bunker.payments[0].answered
    assert pair.bunker.hazards == []


@looptime
async def test_close_inside_a_turn_gives_it_up():
    async with loopback() as pair, pair.new_client() as other, pair.client.turn():
        async with pair.client.turn(), pair.client.turn(), pair.client.turn():
            assert (await timed(pair.client.close()))[1] == 0
        assert await other.submit_psbt(pair.psbt(1), timeout=1)


@looptime
@pytest.mark.parametrize(("timeout", "bound"), [(1, 30), (1000, 40)])
async def test_a_bunker_that_never_answers_holds_up_close_and_the_turn_for_a_bounded_time(
    timeout, bound
):
    async with loopback() as pair, pair.new_client() as other:
        pair.bunker.inject("stall", at="submit")
        call = asyncio.create_task(pair.client.submit_psbt(pair.psbt(1), timeout=timeout))
        await asyncio.sleep(1)
        assert (await timed(pair.client.close()))[1] == bound
        assert (await call).may_have_signed
        assert await other.submit_psbt(pair.psbt(1), timeout=1)


@looptime
async def test_past_the_bound_the_socket_still_stays_and_its_late_reply_answers_nobody():
    async with loopback(clock=LoopClock()) as pair:
        await with_pushes(pair.client)
        pair.bunker.inject("stall", seconds=60)
        await pair.client.submit_psbt(pair.psbt(1), timeout=1)
        assert (await pair.client.submit_psbt(pair.psbt(20_000))).cause is Cause.POLICY
        assert [payment.answered for payment in pair.bunker.payments] == [True, True]


@pytest.mark.parametrize("left", ["running", "cleaning up"])
def test_a_loop_that_shuts_down_without_close_waits_for_the_clean_up(left):
    bunker = FakeBunker()
    stall = bunker.inject("stall", at="submit")
    bunker.inject("foreign_upload")
    kept = []

    async def main(url):
        client = BunkerClient(url, clock=bunker.clock)
        call = client.submit_psbt(bunker.psbt(20_000), auth=Totp("alice", ALICE_SECRET))
        kept.append(asyncio.create_task(call))
        while not stall.fired:
            await asyncio.sleep(0.001)
        if left == "cleaning up":
            kept[0].cancel()
            await asyncio.wait(kept)
        asyncio.get_running_loop().call_later(0.03, stall.clear)

    with serve_in_thread(bunker) as url:
        run(main(url))
        assert stall.cleared
        assert bunker.waiting_credentials == []
    assert bunker.hazards == []


@looptime
async def test_a_turn_is_kept_for_a_call_inside_it_that_is_between_two_requests():
    async with loopback(policy={"rules": [{"local_conf": True}]}) as pair:

        async def person(code):
            await asyncio.sleep(5)
            pair.bunker.local_code(code)

        async with pair.client.turn():
            call = asyncio.create_task(pair.client.submit_psbt(pair.psbt(1), confirm=person))
            await asyncio.sleep(1)
        assert await call


async def test_a_waiter_that_gives_up_as_the_turn_reaches_it_passes_it_on():
    turns = MemoryTurns()
    first, second, third = (turns.lease("", arrival) for arrival in range(3))
    await first.acquire()
    waiting = [asyncio.create_task(lease.acquire()) for lease in (third, second)]
    await asyncio.sleep(0)
    waiting[1].cancel()
    await asyncio.wait([waiting[1]])
    await first.release()
    with pytest.raises(BunkerError, match=r"^no_turn: the turn was given up$"):
        await first.save()
    assert not waiting[0].done()
    await second.release()
    await asyncio.wait_for(waiting[0], 1)
    await third.save()


async def test_a_finished_clean_up_leaves_nothing_for_the_loop_to_close():
    cleanup = Cleanup(lambda: asyncio.sleep(0))
    await cleanup.start()
    await cleanup.done.wait()
    assert cleanup._guard.ag_frame is None


@looptime
async def test_a_call_inside_a_turn_takes_its_credential_back_itself():
    async with loopback() as pair, pair.client.turn():
        pair.bunker.inject("foreign_upload")
        assert (await start_paying(pair)).cause is Cause.SLOT_TAKEN
        assert pair.bunker.waiting_credentials == []


@looptime
async def test_close_ends_a_waiting_call_at_once():
    async with loopback() as pair, pair.new_client() as other, other.turn():
        call = start_paying(pair)
        await asyncio.sleep(0.1)
        assert (await timed(pair.client.close()))[1] == 0
        assert (await call).cause is Cause.CONNECTION_LOST


@looptime
async def test_a_take_back_that_stalls_keeps_the_turn_no_longer_than_the_bound():
    async with loopback() as pair, pair.new_client() as other:
        pair.bunker.inject("flapping_device")
        stall = pair.bunker.inject("stall", at="submit", times=2, seconds=1)
        call = start_paying(pair)
        await asyncio.sleep(0.5)
        stall.seconds = 100
        assert (await timed(call))[1] == 40.5
        stall.clear()
        assert await other.submit_psbt(pair.psbt(1))


@looptime
async def test_a_fresh_status_that_fails_after_its_caller_has_left_makes_no_noise(caplog):
    async with loopback() as pair:
        await pair.client.status(fresh=True)
        pair.bunker.inject("latency", seconds=150)
        pair.bunker.hsm_commands(False)
        with pytest.raises(BunkerError, match=r"still waiting for the bunker$"):
            await pair.client.status(fresh=True, timeout=1)
    gc.collect(1)
    assert not [record for record in caplog.records if record.name == "asyncio"]


@looptime
async def test_a_generator_that_is_closed_inside_a_turn_gives_it_up_without_waiting():
    async with loopback() as pair, pair.new_client() as other:

        async def holder():
            async with pair.client.turn():
                yield

        holding = holder()
        await anext(holding)
        # One step must be enough: the garbage collector allows a coroutine no more.
        with pytest.raises(StopIteration):
            holding.aclose().send(None)
        assert await other.submit_psbt(pair.psbt(1), timeout=1)


@looptime
async def test_a_fresh_status_that_is_never_answered_is_dropped_without_noise(caplog):
    async with loopback(poll_seconds=None) as pair:
        await pair.client.status(fresh=True)
        pair.bunker.inject("latency", seconds=3000)  # a status takes 100 s
        with pytest.raises(BunkerError, match=r"still waiting for the bunker$"):
            await pair.client.status(fresh=True, timeout=1)
        assert (await timed(pair.client.close()))[1] == 30
    assert not [record for record in caplog.records if record.name == "asyncio"]
