"""Workers, monitors, cancellations and faults, mixed at random on a fake that takes real time."""

import asyncio
from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from bunker_contract import loopback
from ckbunker_client import BunkerError, Cause, SignStatus
from tests.common import MESSAGE_PATH, USERS
from tests.common.standins import LoopClock

pytestmark = pytest.mark.looptime

SMALL = 1_000
LARGE = 50_000
POLICY = {
    "rules": [{"users": ["alice", "carol"], "min_users": 1}, {"max_amount": 10_000}],
    "msg_paths": ["any"],
}
# None of these takes the device away by itself, so any drop is a client's doing.
FAULTS = [
    ("drop_before_sign", {"at": "submit"}),
    ("drop_before_sign", {"at": "upload"}),
    ("stall", {"at": "submit", "seconds": 3}),
    ("stall", {"at": "before_sign", "seconds": 8}),
    ("garbled_frame", {}),
    ("lost_download", {}),
    ("bad_gateway", {}),
]


class Crowd:
    def __init__(self, pair, seed):
        self.pair = pair
        self.random = Random(seed)
        self.users_of = {}
        self.results = {}

    async def work(self, user):
        random = self.random
        for _ in range(4):
            client = self.pair.new_client()
            for _ in range(3):
                await asyncio.sleep(random.random())
                await self.act(client, user)
            await client.close()
            await asyncio.sleep(random.random())

    async def act(self, client, user):
        random = self.random
        cut = random.choice([None, None, "timeout", "cancel", "close"])
        seconds = random.random() * 2
        if random.random() < 0.2:
            fault, options = random.choice(FAULTS)
            armed = self.pair.bunker.inject(fault, **options)
            asyncio.get_running_loop().call_later(10, armed.clear)
        call = asyncio.create_task(self.call(client, user, seconds if cut == "timeout" else None))
        await asyncio.wait([call], timeout=seconds if cut in ("cancel", "close") else None)
        if cut == "cancel":
            call.cancel()
        if cut == "close":
            await client.close()
            await until_it_works(client.__aenter__)
        with suppress(asyncio.CancelledError):
            await call

    async def call(self, client, user, timeout):
        if self.random.random() < 0.15:
            await client.sign_message(str(self.random.random()), MESSAGE_PATH, timeout=timeout)
            return
        psbt = self.pair.psbt(LARGE if user or self.random.random() < 0.5 else SMALL)
        self.users_of[psbt] = [user] if user else []
        auth = [self.pair.credential(name) for name in self.users_of[psbt]]
        self.results[psbt] = await client.submit_psbt(psbt, auth=auth, timeout=timeout)

    async def watch(self, fresh):
        client = self.pair.new_client()
        try:
            while True:
                with suppress(BunkerError):
                    assert (await client.status(fresh=fresh, timeout=5)).connected
                await asyncio.sleep(self.random.random() * 4)
        finally:
            await client.close()


async def until_it_works(attempt):
    while True:
        with suppress(BunkerError):
            return await attempt()


@pytest.mark.parametrize("seed", range(2))
async def test_a_crowd_drops_no_device_borrows_no_credential_and_leaves_none(seed):
    policy = POLICY | {"priv_over_ux": seed % 2 == 1}
    setup = {"users": USERS, "policy": policy, "poll_seconds": None, "random": Random(seed)}
    async with loopback(clock=LoopClock(), **setup) as pair:
        bunker = pair.bunker
        bunker.inject("latency")
        crowd = Crowd(pair, seed)
        monitors = [asyncio.create_task(crowd.watch(fresh)) for fresh in (False, True)]
        await asyncio.gather(*map(crowd.work, ["alice", "alice", "carol", None, None]))
        for monitor in monitors:
            assert monitor.cancel()
        await asyncio.wait(monitors)
        bunker.faults.clear()
        assert bunker.waiting_credentials == []
        assert (await pair.client.status(fresh=True)).connected

    assert bunker.hazards == []
    for payment in bunker.payments:
        if payment.signed:
            assert list(payment.users) == crowd.users_of[payment.psbt]
            assert payment.psbt not in crowd.results or crowd.results[payment.psbt].may_have_signed
    submissions = Counter(payment.psbt for payment in bunker.payments)
    assert max(submissions[psbt] for psbt in crowd.users_of) == 1
    statuses = {result.status for result in crowd.results.values()}
    assert statuses >= {SignStatus.SIGNED, SignStatus.REJECTED, SignStatus.TIMEOUT}
    causes = {result.cause for result in crowd.results.values()}
    assert not causes & {Cause.AUTH, Cause.FOREIGN_CREDENTIALS, Cause.SLOT_TAKEN}
