"""The turn in a real Redis server, which these tests start on a Unix socket of their own."""

import asyncio
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from tempfile import TemporaryDirectory

import pytest

from bunker_contract import loopback
from ckbunker_client import Cause, SignStatus
from ckbunker_client.sharing.record import Record
from tests.common.standins import closed_port, listening

redis = pytest.importorskip("redis")
pytestmark = pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server")

# Runs its arguments until its input closes, which also happens if the tests are killed.
UNTIL_INPUT_CLOSES = ["sh", "-c", '"$@" & exec >&-; read line; kill $!; wait', "sh"]


@pytest.fixture(scope="module")
def server():
    with TemporaryDirectory() as folder:
        command = ["redis-server", "--port", "0", "--unixsocket", f"{folder}/s", "--save", ""]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*UNTIL_INPUT_CLOSES, *command], cwd=folder, **pipes) as process:
            assert any("ready to accept" in line.lower() for line in process.stdout)
            yield f"unix://{folder}/s"


@pytest.fixture
def store(server):
    with redis.Redis.from_url(server) as store:
        store.flushall()
        yield store


@pytest.fixture
async def pair(store, server):
    async with loopback() as pair:
        pair.host = lambda: pair.new_client(redis=server, turns=None)
        yield pair


@pytest.fixture
def turns(store, server):
    from ckbunker_client.sharing.redis import RedisTurns

    return RedisTurns(server)


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr("ckbunker_client.sharing.redis.LEASE_SECONDS", 0.3)


async def test_hosts_share_the_turn_in_order_and_the_steps(pair, store):
    order = []

    async def work(number, client):
        for _ in range(2):
            async with client.turn():
                order.append(number)
                await asyncio.sleep(0.03)
                assert await client.submit_psbt(pair.psbt(11_000), auth=pair.credential())
                assert order[-1] == number

    async with pair.host() as one, pair.host() as other:
        async with one.turn():
            late = await other.submit_psbt(pair.psbt(1), timeout=0.03)
            assert late.reason.endswith("the turn, which another client has")
        await asyncio.gather(work(0, one), work(1, other))
    assert order in ([0, 1, 0, 1], [1, 0, 1, 0])
    assert pair.bunker.device.hsm.refusals == 0
    [key] = store.keys()
    assert key.endswith(b":record") and store.ttl(key) > 0


async def test_the_lease_is_renewed_while_a_call_runs(pair, store, short_lease):
    pair.bunker.inject("stall", seconds=0.5)
    async with pair.host() as client:
        call = asyncio.create_task(client.submit_psbt(pair.psbt(1)))
        await asyncio.sleep(0.45)
        assert store.keys("*:turn")
        assert await call
    assert not store.keys("*:turn")


async def test_a_dead_hosts_lease_and_place_run_out(pair, store):
    async with pair.host() as client:
        async with client.turn():
            [key] = store.keys("*:turn")
            assert 0 < store.ttl(key) <= 10
        store.set(key, "a dead host", px=30)
        store.zadd(key.replace(b":turn", b":queue"), {"0-dead": time.time() + 0.06})
        started = time.monotonic()
        assert await client.submit_psbt(pair.psbt(1), timeout=5)
        assert time.monotonic() - started > 0.045


async def test_a_client_that_lost_its_lease_sends_nothing_more(pair, store):
    pair.bunker.reset({"policy": {"rules": [{"local_conf": True}]}})

    def taken_over(code):
        store.set(*store.keys("*:turn"), "another host")

    async with pair.host() as client:
        result = await client.submit_psbt(pair.psbt(1), auth=pair.credential(), confirm=taken_over)
    assert (result.cause, result.may_have_signed) == (Cause.NO_TURN, False)
    assert result.reason.startswith("the turn was lost: its lease in Redis ran out")
    assert (pair.bunker.payments, pair.bunker.waiting_credentials) == ([], [])
    assert store.get(*store.keys("*:turn")) == b"another host"


async def test_a_signature_is_returned_though_the_lease_went_meanwhile(pair, store):
    stall = pair.bunker.inject("stall")
    async with pair.host() as client:
        call = asyncio.create_task(client.submit_psbt(pair.psbt(1)))
        while not stall.fired:
            await asyncio.sleep(0.001)
        store.flushall()
        stall.clear()
        assert await call


async def test_without_its_server_nothing_is_sent():
    url = (await closed_port()).replace("http://", "redis://:hunter2@")
    async with loopback() as pair, pair.new_client(redis=url, turns=None) as client:
        result = await client.submit_psbt(pair.psbt(1))
    assert (result.status, result.cause) == (SignStatus.FAILED, Cause.NO_TURN)
    assert result.reason.startswith("cannot keep the turn in Redis: ")
    assert "hunter2" not in result.reason
    assert pair.bunker.payments == []


async def test_a_server_that_does_not_answer_is_given_up_on(monkeypatch):
    monkeypatch.setattr("ckbunker_client.sharing.redis._REPLY_SECONDS", 0.02)
    async with listening(lambda reader, writer: reader.read()) as port, loopback() as pair:
        url = f"redis://127.0.0.1:{port}"
        async with pair.new_client(redis=url, turns=None) as client:
            result = await client.submit_psbt(pair.psbt(1))
    assert result.reason == "cannot keep the turn in Redis: no answer within 0.02 s"


async def test_a_waiter_can_be_cancelled_at_any_moment(turns, store):
    holder = turns.lease("x", 0)
    await holder.acquire()
    assert holder.record == Record()
    for iterations in range(30):
        lease = turns.lease("x", 1)
        waiter = asyncio.create_task(lease.acquire())
        for _ in range(iterations):
            await asyncio.sleep(0)
        waiter.cancel()
        await asyncio.wait([waiter], timeout=1)
        assert waiter.cancelled()
        await lease.release()
    await holder.release()
    await turns.close()
    assert store.keys() == []


async def test_a_place_lasts_a_second_by_the_servers_clock_and_the_queue_a_minute(
    turns, store, monkeypatch
):
    async def server_time(self):
        return 1000, 250_000

    monkeypatch.setattr("redis.asyncio.Redis.time", server_time)
    queue = "ckbunker:x:queue"
    store.zadd(queue, {"0-dead": 1000.125, "0-waiting": 1000.375})
    lease = turns.lease("x", 1)
    waiter = asyncio.create_task(lease.acquire())
    while store.ttl(queue) < 0 and not waiter.done():
        await asyncio.sleep(0.001)
    places = store.zrange(queue, 0, -1, withscores=True)
    milliseconds = store.pttl(queue)
    waiter.cancel()
    await asyncio.wait([waiter])
    await lease.release()
    await turns.close()
    assert [runs_out for _, runs_out in places] == [1000.375, 1001.25]
    assert 50_000 < milliseconds <= 60_000


def test_a_lease_is_kept_when_its_loop_goes_on_in_another_thread(turns, store):
    lease = turns.lease("x", 0)
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor() as pool:
        pool.submit(loop.run_until_complete, lease.acquire()).result()
        lease.record.decisions = 7
        for step in lease.save, lease.release, turns.close:
            loop.run_until_complete(step())
    assert store.get("ckbunker:x:record") == Record(decisions=7).encode()
