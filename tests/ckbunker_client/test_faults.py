"""Every fault, at every point where it can strike, against every call that passes that point."""

import asyncio

import pytest

from bunker_contract import loopback
from ckbunker_client import BunkerError, Cause
from ckbunker_client.verify import expected_txid, read_for_upload
from fake_bunker import Fault
from tests.common import MESSAGE_PATH

pytestmark = pytest.mark.looptime

TIMEOUT = 20
CALLS = {
    "broadcast": lambda pair, psbt: pair.client.submit_psbt(psbt, finalize=True, broadcast=True),
    "as alice": lambda pair, psbt: pair.client.submit_psbt(psbt, auth=pair.credential()),
    "too much": lambda pair, psbt: pair.client.submit_psbt(psbt),
    "message": lambda pair, psbt: pair.client.sign_message("hello", MESSAGE_PATH),
    "preview": lambda pair, psbt: pair.client.preview(psbt),
    "status": lambda pair, psbt: pair.client.status(fresh=True),
}
PAYMENTS = ["broadcast", "as alice", "too much"]
PASSING = {
    "page": ["as alice", "message", "preview", "status"],
    "upgrade": ["as alice", "message", "preview"],
    "upload": [*PAYMENTS, "preview"],
    "preview": ["as alice", "preview"],
    "download": ["broadcast", "as alice", "message"],
    "broadcast": ["broadcast"],
    "after_broadcast": ["broadcast"],
}


@pytest.mark.parametrize(("fault", "point"), [(f, point) for f in Fault for point in f.points])
async def test_crossing(fault, point):
    fired = 0
    for name in PASSING.get(point, [*PAYMENTS, "message"]):
        fired += await cross(fault, point, name, with_pushes=False)
        if point != "upgrade" and name in ("as alice", "too much"):
            fired += await cross(fault, point, name, with_pushes=True)
    assert fired


async def cross(fault, point, name, with_pushes):
    loop = asyncio.get_running_loop()
    tasks = asyncio.all_tasks()
    async with loopback() as pair:
        bunker = pair.bunker
        pair.client.timeout = TIMEOUT
        psbt = pair.psbt(20_000 if name in ("as alice", "too much") else 9_000)
        if with_pushes:
            await pair.client.connect()
            await asyncio.sleep(1)
        # Twice, because a page is asked for again if a connection that was kept open breaks.
        armed = bunker.inject(fault, at=point, times=2 if point == "page" else None)
        started = loop.time()
        try:
            result = await CALLS[name](pair, psbt)
        except BunkerError as error:
            assert name == "status", error
            result = None
        assert loop.time() - started <= TIMEOUT + 0.001

        armed.clear()
        await asyncio.sleep(1)  # whatever was stalled now runs to its end
        bunker.advance(30)
        signed = any(payment.signed and payment.sats for payment in bunker.payments)
        if name == "preview":
            assert not signed
            assert result.cause or result.text.startswith("Sending 0.00009000 XTN")
        elif name != "status":
            assert result.may_have_signed or not signed, result
            assert not (result and fault is Fault.BAD_SIGNATURE)
        if name in PAYMENTS and result.may_have_signed:
            assert result.txid == expected_txid(read_for_upload(psbt))
        if name == "too much":
            # Before its first push, a socket cannot show a credential that slips in behind ours.
            unseen = (fault, point, with_pushes) == (Fault.FOREIGN_CREDENTIAL, "submit", False)
            assert not result or unseen

        if fault is Fault.FOREIGN_CREDENTIAL:
            await pair.client.discard_credentials()
        following = await pair.client.submit_psbt(pair.psbt(20_000))
        assert following.cause is Cause.POLICY, (name, with_pushes, following)
        assert following.rule_reasons[1] == "need user(s) confirmation"
        assert bunker.waiting_credentials == []
    assert bunker.hazards == [], (name, with_pushes)
    await asyncio.sleep(0)
    assert asyncio.all_tasks() == tasks
    return armed.fired
