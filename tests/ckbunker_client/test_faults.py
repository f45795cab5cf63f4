"""Every fault, at every point where it can strike, against every call."""

import asyncio

import pytest

from bunker_contract import loopback
from ckbunker_client import BunkerError, Cause, SignStatus
from ckbunker_client.verify import expected_txid, read_for_upload
from fake_bunker import TWO_TIER, Fault
from tests.common import MESSAGE_PATH, waiting_credentials

pytestmark = pytest.mark.looptime

TIMEOUT = 20
CROSSINGS = [(fault, point) for fault in Fault for point in fault.points]
CALLS = {
    "pay": lambda pair, psbt: pair.client.submit_psbt(psbt, timeout=TIMEOUT),
    "finalize": lambda pair, psbt: pair.client.submit_psbt(psbt, finalize=True, timeout=TIMEOUT),
    "pay as alice": lambda pair, psbt: pair.client.submit_psbt(
        psbt, auth=pair.credential(), timeout=TIMEOUT
    ),
    "pay too much": lambda pair, psbt: pair.client.submit_psbt(psbt, timeout=TIMEOUT),
    "message": lambda pair, psbt: pair.client.sign_message("hello", MESSAGE_PATH, timeout=TIMEOUT),
    "preview": lambda pair, psbt: pair.client.preview(psbt, timeout=TIMEOUT),
    "status": lambda pair, psbt: pair.client.status(timeout=TIMEOUT),
}


@pytest.mark.parametrize(("fault", "point"), CROSSINGS)
async def test_crossing(fault, point):
    fired = 0
    for name in CALLS:
        for connected in False, True:
            fired += await cross(fault, point, name, connected)
    assert fired


async def cross(fault, point, name, connected):
    loop, tasks = asyncio.get_running_loop(), asyncio.all_tasks()
    async with loopback() as pair:
        bunker, psbt = (
            pair.bunker,
            pair.psbt(20_000 if name in ("pay as alice", "pay too much") else 9_000),
        )
        if connected:
            await pair.client.connect()
            await asyncio.sleep(1)
        # Twice, because aiohttp repeats a GET once on a connection that it had kept open.
        armed, started = (
            bunker.inject(fault, at=point, times=2 if point == "page" else None),
            loop.time(),
        )
        try:
            result = await CALLS[name](pair, psbt)
        except BunkerError as error:
            assert name == "status", error
            result = None
        assert loop.time() - started <= TIMEOUT + 0.001

        armed.clear()
        await asyncio.sleep(1)  # whatever was stalled now runs to its end
        bunker.advance(30)
        signed = any(
            "APPROVED" in entry.text and "Consolidating" not in entry.text
            for entry in bunker.device.audit_log
        )
        if name == "preview":
            assert not signed and (result.cause or result.text.startswith("Sending 0.00009000 XTN"))
        elif name != "status":
            assert result.may_have_signed or not signed, result
            if result.status is SignStatus.SIGNED and name != "message":
                assert result.txid == expected_txid(read_for_upload(psbt))
            assert not (result and fault is Fault.BAD_SIGNATURE)
            # Before its first status push, a socket cannot show a credential that slips in behind our frames.
            unseen = (fault, point, connected) == (Fault.FOREIGN_CREDENTIAL, "submit", False)
            assert not (result and name == "pay too much") or unseen

        if fault is Fault.FOREIGN_CREDENTIAL:
            await pair.client.discard_credentials()
        following = await pair.client.submit_psbt(psbt := pair.psbt(20_000))
        assert following.rule_reasons.get(1) == "need user(s) confirmation", (
            name,
            connected,
            following,
        )
        assert waiting_credentials(bunker) == []
    await asyncio.sleep(0)
    assert asyncio.all_tasks() == tasks
    return armed.fired


@pytest.mark.parametrize(
    "policy", [TWO_TIER, TWO_TIER | {"priv_over_ux": True}], ids=["open", "private"]
)
@pytest.mark.parametrize("fault", ["drop_before_sign", "foreign_upload"])
async def test_credentials_are_taken_back_before_the_call_returns(fault, policy):
    async with loopback(policy=policy) as pair:
        pair.bunker.inject(fault)
        result = await pair.client.submit_psbt(pair.psbt(20_000), auth=pair.credential())
        assert (bool(result), waiting_credentials(pair.bunker), pair.bunker.device.hsm.spent) == (
            False,
            [],
            [0, 0],
        )


async def test_a_credential_stranded_on_the_device_is_taken_off_at_no_cost():
    async with loopback() as pair:
        pair.bunker.inject("flapping_device")
        assert (
            await pair.client.submit_psbt(pair.psbt(20_000), auth=pair.credential())
        ).cause is Cause.DEVICE_MISSING
        assert waiting_credentials(pair.bunker) == ["alice"]
        pair.bunker.advance(10)
    hsm = pair.bunker.device.hsm
    assert (waiting_credentials(pair.bunker), hsm.refusals, hsm.spent) == ([], 0, [0, 0])


async def test_a_credential_that_a_cardless_device_keeps_is_spoilt():
    async with loopback(policy=TWO_TIER | {"must_log": True}) as pair:
        pair.bunker.eject_sd()
        assert (
            await pair.client.submit_psbt(pair.psbt(20_000), auth=pair.credential())
        ).cause is Cause.NO_AUDIT_LOG
        hsm = pair.bunker.device.hsm
        assert (hsm.offers, hsm.refusals) == ({"alice": (b"000000", 1)}, 1)
        assert (await pair.client.submit_psbt(pair.psbt(1))).cause is Cause.NO_AUDIT_LOG
        pair.bunker.insert_sd()
        assert await pair.client.submit_psbt(pair.psbt(1))


@pytest.mark.parametrize("ending", ["timeout", "cancellation"])
async def test_a_late_reply_never_answers_the_next_request(ending):
    async with loopback() as pair:
        pair.bunker.inject("stall", seconds=10)
        first = asyncio.create_task(
            pair.client.submit_psbt(pair.psbt(1), timeout=5 if ending == "timeout" else None)
        )
        await asyncio.sleep(6)
        assert first.cancel() or first.result().status is SignStatus.TIMEOUT
        second = await pair.client.submit_psbt(pair.psbt(20_000))
        assert second.rule_reasons == {1: "need user(s) confirmation", 2: "amount exceeded"}
        assert pair.bunker.device.hsm.approvals == 1


async def test_a_cancelled_call_still_takes_its_credential_back():
    async with loopback() as pair:
        pair.bunker.inject("drop_before_sign")
        pair.bunker.inject("stall", at="submit", seconds=5)
        call = asyncio.create_task(
            pair.client.submit_psbt(pair.psbt(20_000), auth=pair.credential())
        )
        await asyncio.sleep(1)
        assert waiting_credentials(pair.bunker) == ["alice"]
        call.cancel()
        await asyncio.sleep(1)
        assert waiting_credentials(pair.bunker) == []


async def test_latency_is_the_real_stacks():
    async with loopback() as pair:
        latency, started = pair.bunker.inject("latency"), asyncio.get_running_loop().time()
        assert await pair.client.submit_psbt(pair.psbt(1))
        assert (asyncio.get_running_loop().time() - started, latency.fired) == (
            pytest.approx(0.457, abs=0.002),
            1,
        )
