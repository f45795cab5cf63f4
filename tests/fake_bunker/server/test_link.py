"""What overlap does under `latency`, by the causes in CKBunker's source."""

import asyncio
from asyncio import gather, sleep

import pytest

from fake_bunker import TWO_TIER
from tests.common import ANYTHING

from .tabs import PREVIEW, SIGNED, act, code, connected, pay, submit, upload, with_tabs

pytestmark = pytest.mark.looptime

CROSSED = ["Unknown response signature: &#39;q7&#39;"]
MESSAGE = act("sign_message", "hello", "m/1", "classic")


class LoopClock:
    """It runs by itself, as the system's does."""

    def time(self):
        return 1_800_000_000 + self.monotonic()

    def monotonic(self):
        return asyncio.get_running_loop().time()


@pytest.mark.parametrize(("seconds", "mean"), [(None, 0.457), (4.57, 4.57)])
async def test_a_payment_takes_the_recorded_time_or_the_given_one(seconds, mean):
    async with with_tabs(1, policy=ANYTHING) as (bunker, tab):
        latency = bunker.inject("latency", seconds=seconds)
        now = asyncio.get_running_loop().time
        total = 0
        for number in range(10):  # at every phase of the device's loop
            await sleep(mean / 0.457 * (number * 1.01 + 0.008) - now())
            started = now()
            assert await tab.ask(*pay(bunker.psbt(1))) == SIGNED
            total += now() - started
    assert (total / 10, latency.fired) == (pytest.approx(mean, rel=0.02), 10)


@pytest.mark.parametrize(
    ("page", "pause", "answer"),
    [("/setup", 0.003, CROSSED), ("/setup", 0.03, SIGNED), ("/", 0.003, SIGNED)],
)
async def test_an_upload_crosses_a_status_read_that_is_in_flight(page, pause, answer):
    async with with_tabs(2, latency=True) as (bunker, a, b):
        results = await gather(b.get(page), a.ask(*pay(bunker.psbt(1)), after=pause))
        assert (results, connected(bunker)) == ([200, answer], answer == SIGNED)
        assert bunker.payments[0].signed == (answer == SIGNED)


@pytest.mark.parametrize("pause", [0.01, 0.15, 0.35])
async def test_a_status_read_that_starts_later_waits_its_turn(pause):
    async with with_tabs(2, latency=True) as (bunker, a, b):
        assert await gather(a.ask(*pay(bunker.psbt(1))), b.get("/setup", pause)) == [SIGNED, 200]
        assert connected(bunker)


async def test_a_transfer_blocks_even_the_home_page():
    async with with_tabs(2, latency=True) as (bunker, a, b):
        started = asyncio.get_running_loop().time()
        await a.send(*pay(bunker.psbt(1)))
        await b.get("/", after=0.001)
        assert asyncio.get_running_loop().time() - started == pytest.approx(0.047)


async def test_a_queued_payment_crosses_the_status_read_after_the_first():
    async with with_tabs(2, latency=True) as (bunker, a, b):
        first, second = pay(bunker.psbt(1)), pay(bunker.psbt(2))
        assert await gather(a.ask(*first), b.ask(*second, after=0.1)) == [SIGNED, CROSSED]
        assert not connected(bunker)


async def test_a_refusal_that_is_crossed_loses_its_reason():
    async with with_tabs(2, latency=True) as (bunker, a, b):
        psbt = bunker.psbt(20_000)
        first, second = await gather(a.ask(*pay(psbt)), b.ask(submit(psbt), after=0.2))
        assert (first, second) == (["name &#39;HTMLErroMsg&#39; is not defined"], CROSSED)


@pytest.mark.parametrize("first", ["preview", "message"])
async def test_a_payment_may_queue_behind_what_reads_no_status_and_does_not_look_busy(first):
    async with with_tabs(2, latency=True, policy=ANYTHING) as (bunker, a, b):
        frames = {"preview": [upload(bunker.psbt(1)), PREVIEW], "message": [MESSAGE]}
        await a.send(*frames[first])
        await sleep(0.1)
        assert not bunker.state()["status"]["busy_signing"]
        assert (await b.ask(*pay(bunker.psbt(2))), connected(bunker)) == (SIGNED, True)


async def test_a_payment_sent_during_a_preview_is_signed_on_the_previewers_code():
    async with with_tabs(2, latency=True) as (bunker, owner, borrower):
        own, other = bunker.psbt(20_000), bunker.psbt(30_000)

        async def preview_and_pay():
            await owner.ask(upload(own), PREVIEW)
            await owner.ask(*pay(own, code(bunker)), after=0.048)

        await gather(preview_and_pay(), borrower.ask(*pay(other), after=0.1))
        borrowed = bunker.payments[0]
        assert (borrowed.sats, borrowed.signed, list(borrowed.users)) == (30_000, True, ["alice"])


@pytest.mark.parametrize(("pause", "survives"), [(0.01, False), (0.1, True)])
async def test_a_closed_socket_drops_the_device_if_a_push_fails_in_a_command(pause, survives):
    async with with_tabs(1, latency=True) as (bunker, tab):
        await tab.send(*pay(bunker.psbt(1)))
        await tab.cut(after=pause)
        await sleep(1)
        assert (connected(bunker), bunker.device.hsm.approvals) == (survives, 1)
        assert not bunker.state()["status"]["busy_signing"]
        assert (bunker.payments[0].signed, bunker.payments[0].answered) == (True, False)


async def test_a_handler_that_is_cancelled_between_commands_leaves_the_device_signing():
    async with with_tabs(2, latency=True) as (bunker, a, b):
        await a.send(*pay(bunker.psbt(1)))
        await a.cut(after=0.06)
        await b.ask(upload(bunker.psbt(2)), after=0.01)
        await sleep(0.01)
        assert not bunker.state()["status"]["busy_signing"]
        await sleep(1)
        status = bunker.state()["status"]
        assert (status["connected"], status["hsm"]["approvals"]) == (True, 0)
        assert bunker.device.hsm.approvals == 1


async def test_the_poll_crosses_a_payment_that_starts_just_after_it():
    async with with_tabs(1, latency=True, clock=LoopClock(), poll_seconds=2) as (bunker, tab):
        assert await tab.ask(*pay(bunker.psbt(1)), after=1.005) == CROSSED
        await sleep(9)
        assert not connected(bunker)
        await sleep(1.1)
        assert (connected(bunker), bunker.device.hsm.locker_reads) == (True, 2)
        assert bunker.hazards == []


async def test_a_poll_in_time_that_was_skipped_crosses_nothing():
    async with with_tabs(1, latency=True) as (bunker, tab):
        bunker.advance(15)
        assert await tab.ask(*pay(bunker.psbt(1))) == SIGNED


@pytest.mark.parametrize(
    ("point", "answer", "signed"),
    [("before_sign", CROSSED, False), ("after_sign", ["MissingColdcard"], True)],
)
async def test_the_named_fault_needs_no_timing_and_spares_other_requests(point, answer, signed):
    async with with_tabs(1, policy=ANYTHING) as (bunker, tab):
        bunker.inject("poll_crosses_payment", at=point)
        assert await tab.ask(upload(bunker.psbt(1)), PREVIEW, MESSAGE) == ["vue_app_cb"]
        assert await tab.ask(*pay(bunker.psbt(1))) == answer
        assert (connected(bunker), bunker.payments[0].signed) == (False, signed)
        bunker.advance(10)
        assert (connected(bunker), bunker.device.hsm.locker_reads) == (True, 2)


async def test_without_a_poll_a_dropped_device_stays_dropped():
    async with with_tabs(1, poll_seconds=None) as (bunker, tab):
        bunker.inject("poll_crosses_payment")
        await tab.ask(*pay(bunker.psbt(1)))
        bunker.advance(1e6)
        assert not connected(bunker)


async def test_each_return_uses_a_locker_read_until_the_bunker_exits():
    async with with_tabs(1) as (bunker, tab):
        bunker.inject("poll_crosses_payment", times=100)
        for _ in range(TWO_TIER["allow_sl"]):
            assert bunker.state()["exited"] is None
            assert await tab.ask(*pay(bunker.psbt(1))) == CROSSED
            bunker.advance(10)
        assert bunker.state()["exited"] == "Coldcard Error: consumed"


async def test_without_latency_nothing_overlaps():
    async with with_tabs(3) as (bunker, a, b, c):
        payments = [tab.ask(*pay(bunker.psbt(1))) for tab in (a, b)]
        assert await gather(*payments, c.get("/setup")) == [SIGNED, SIGNED, 200]


async def test_a_websocket_ping_waits_behind_the_request_as_in_ckbunker():
    async with with_tabs(1, latency=True) as (bunker, tab):
        socket = await tab.browser.socket()
        socket._autoping = False
        await tab.send(*pay(bunker.psbt(1)))
        await socket.ping()
        async for message in socket:
            if message.type.name == "PONG":
                break
        assert bunker.payments[0].answered


async def test_an_unchanged_status_is_pushed_again_two_minutes_after_the_last_push():
    async with with_tabs(1, poll_seconds=None) as (bunker, tab):
        socket = await tab.browser.socket()
        times = []
        for _ in range(4):
            assert "update_status" in await socket.receive_str()
            times.append(asyncio.get_running_loop().time())
            if len(times) == 2:
                await sleep(10)
                await tab.send(upload(bunker.psbt(1)))
        assert times == pytest.approx([0.25, 120.25, 130.25, 250.25], abs=0.01)
