"""Dead connections, pushed statuses, and watching the wire."""

import asyncio
import json
from contextlib import aclosing

import pytest

from bunker_contract import loopback
from ckbunker_client import Cause
from ckbunker_client.wire.frames import PING
from tests.common.standins import Wire, pages, timed, with_pushes

pytestmark = pytest.mark.looptime


@pytest.mark.parametrize(("reset", "lost_seconds"), [(True, 0), (False, 2)])
async def test_a_dead_idle_socket_is_found_before_the_request_is_written(reset, lost_seconds):
    async with loopback() as pair, pair.new_client(route=(wire := Wire(pair.route))) as client:
        await with_pushes(client)
        wire.kill(reset=reset)
        result, seconds = await timed(client.submit_psbt(pair.psbt(1)))
    assert (bool(result), seconds, len(pair.bunker.payments)) == (True, lost_seconds, 1)


async def test_a_socket_that_dies_while_the_person_types_is_found_too():
    async with loopback(policy={"rules": [{"local_conf": True}]}) as pair:
        wire = Wire(pair.route)

        def confirm(code):
            wire.kill()
            pair.bunker.local_code(code)

        async with pair.new_client(route=wire) as client:
            assert await client.submit_psbt(pair.psbt(1), confirm=confirm)


@pytest.mark.parametrize(("reset", "idle"), [(True, 0), (False, 15)])
async def test_a_page_is_not_lost_to_a_dead_idle_connection(reset, idle):
    async with loopback() as pair, pair.new_client(route=(wire := Wire(pair.route))) as client:
        wire.kill(reset=reset)
        await asyncio.sleep(idle)
        assert (await client.status(timeout=1)).connected


async def test_connecting_does_not_disturb_a_request_that_is_running():
    async with loopback() as pair:
        pair.bunker.inject("stall", seconds=5)
        call = asyncio.create_task(pair.client.submit_psbt(pair.psbt(1)))
        await asyncio.sleep(1)
        await pair.client.connect()
        assert await call


@pytest.mark.parametrize("point", ["preview", "after_sign"])
async def test_a_garbled_frame_is_named_at_once_even_if_it_was_the_pong(point):
    async with loopback() as pair:
        pair.bunker.inject("garbled_frame", at=point)
        call = pair.client.submit_psbt(pair.psbt(1), auth=pair.credential())
        result, seconds = await timed(call)
    assert (result.cause, seconds) == (Cause.GARBLED, 0)


async def test_status_updates_follow_others_take_no_turn_and_survive_a_restart():
    async with loopback() as pair, pair.new_client() as other, other.turn():
        updates = pair.client.status_updates()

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
        following = asyncio.ensure_future(anext(updates, None))
        await asyncio.sleep(1)
        await pair.client.close()
        assert await following is None


async def test_status_updates_outlive_a_socket_that_falls_silent():
    async with loopback(poll_seconds=None) as pair:
        client = pair.new_client(route=(wire := Wire(pair.route)))
        async with client, aclosing(client.status_updates()) as updates:
            await with_pushes(client)
            await anext(updates)
            wire.kill()
            await pair.client.submit_psbt(pair.psbt(1))
            status, seconds = await timed(anext(updates))
            assert (status.hsm.approvals, round(seconds)) == (1, 150)
    assert "GET /setup" not in pages(pair.bunker)


async def test_a_listener_hears_each_request_as_it_was_written():
    heard = []
    async with (
        loopback() as pair,
        pair.new_client(listen=lambda *each: heard.append(each)) as client,
    ):
        await client.submit_psbt(pair.psbt(1))
    [(frames, replies)] = heard
    actions = [json.loads(frame).get("action", frame) for frame in frames]
    assert actions == ["upload_psbt", "auth_offer_guess", "submit_psbt", PING]
    assert [next(iter(json.loads(each))) for each in replies] == [
        "show_modal",
        "local_download",
        "_pong",
    ]


async def test_a_tap_is_shown_the_status_after_each_frame_and_page():
    seen = []
    async with loopback() as pair, pair.new_client(tap=seen.append) as client:
        assert await client.submit_psbt(pair.psbt(1))
        await client.status(fresh=True)
    frames = [each for each in seen if each.frame]
    assert [each.status["hsm"]["approvals"] for each in frames] == [0, 0, 1]
    assert [len(each.replies) for each in frames] == [1, 1, 3]
    assert seen[-1].http == "GET /setup"
