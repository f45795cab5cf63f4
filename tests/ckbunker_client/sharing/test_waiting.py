"""What a call waits for before it sends anything, and how often it looks meanwhile."""

import asyncio
from itertools import pairwise

import pytest

from bunker_contract import loopback
from ckbunker_client import BunkerError, Cause
from ckbunker_client.call import Call
from ckbunker_client.transport.session import Session
from tests.common.standins import LoopClock

pytestmark = pytest.mark.looptime

SERIAL = "2050395F4833"
PAUSES = [1 / 16, 1 / 8, 1 / 4, 1 / 2, 1 / 2]


def watch_pages(monkeypatch):
    """The loop's time at each request for a page from now on."""
    times = []
    page = Session.page

    def timed_page(self, *path):
        times.append(asyncio.get_running_loop().time())
        return page(self, *path)

    monkeypatch.setattr(Session, "page", timed_page)
    return times


@pytest.mark.parametrize("obstacle", ["busy", "unplugged"])
async def test_the_pause_between_looks_doubles_up_to_half_a_second(obstacle, monkeypatch):
    async with loopback(clock=LoopClock()) as pair:
        assert await pair.client.submit_psbt(pair.psbt(1))
        if obstacle == "busy":
            pair.bunker.server().status.busy_signing = True
        else:
            pair.bunker.unplug()
            pair.bunker.poll()
        times = watch_pages(monkeypatch)
        with pytest.raises(BunkerError, match=r"someone else's request|still has no Coldcard"):
            await pair.client.wait_for_totp_step([], timeout=1.5)
    pauses = [later - earlier for earlier, later in pairwise(times) if later > earlier]
    assert pauses == pytest.approx(PAUSES, abs=0.001)


async def test_a_client_that_knows_its_device_joins_the_queue_before_it_asks_the_bunker():
    async with loopback() as pair, pair.new_client() as other:
        await pair.client.status(fresh=True)  # which opens no socket
        async with other.turn():
            pair.bunker.inject("stall", at="upgrade", seconds=5)
            result = await pair.client.submit_psbt(pair.psbt(1), timeout=1)
    assert result.reason == "after 1 s, still waiting for the turn, which another client has"


async def test_a_call_needs_no_socket_unless_it_says_that_it_sends():
    async with loopback() as pair:
        pair.bunker.inject("stall", at="upgrade", seconds=5)
        async with Call(1) as call:
            hold = await pair.client._holds.take(call)
        await hold.end(1)
    assert hold.status.connected


@pytest.mark.parametrize(("connected", "serial"), [(False, SERIAL), (True, None)])
async def test_a_device_is_missing_unless_it_is_both_connected_and_named(connected, serial):
    async with loopback(serial=SERIAL, poll_seconds=None) as pair:
        status = pair.bunker.server().status
        status.connected = connected
        status.serial_number = serial
        result = await pair.client.submit_psbt(pair.psbt(1), timeout=1)
    assert (result.cause, pair.bunker.payments) == (Cause.DEVICE_MISSING, [])


async def test_a_device_whose_fingerprint_is_not_shown_is_not_waited_for():
    async with loopback(poll_seconds=None) as pair:
        pair.bunker.server().status.xfp = None
        assert await pair.client.submit_psbt(pair.psbt(1))
        assert (await pair.client.status()).xfp is None
