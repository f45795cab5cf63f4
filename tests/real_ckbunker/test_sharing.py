"""Several callers at once on real CKBunker, which drops its device when two requests overlap."""

import asyncio
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import pytest

from ckbunker_client import BunkerClient, Password, SignStatus, SyncBunkerClient, Totp
from fake_bunker import policy, rule
from tests.common import USERS

from .stack import NEEDS_CKBUNKER, real_stack

pytestmark = NEEDS_CKBUNKER

SPAWN = multiprocessing.get_context("spawn")
SMALL = 1_000
LARGE = 50_000
RULES = rule(users=["alice", "carol"], min_users=1), rule(max_amount=SMALL)
ALICE = Totp("alice", USERS["alice"].secret)
CAROL = Password("carol", USERS["carol"].secret)


@pytest.fixture
def stack(request, tmp_path):
    """Each test ends with the device attached, and no credential on it."""
    hidden = getattr(request, "param", False)
    with real_stack(tmp_path, policy=policy(*RULES, priv_over_ux=hidden), users=USERS) as stack:
        yield stack
        assert stack.is_attached()
        assert not stack.coldcard.device.hsm.offers


def pay(url, psbts, auth=()):
    with SyncBunkerClient(url) as client:
        return {client.submit_psbt(psbt, auth=auth, finalize=True).status for psbt in psbts}


def watch(url, times):
    with SyncBunkerClient(url) as client:
        return {client.status(fresh=number % 10 == 0).connected for number in range(times)}


def in_processes(*jobs):
    with ProcessPoolExecutor(len(jobs), SPAWN) as pool:
        futures = [pool.submit(*job) for job in jobs]
        return [future.result() for future in futures]


def payments(stack, count, sats):
    return [stack.coldcard.psbt(sats) for _ in range(count)]


def test_workers_and_a_monitor_take_turns(stack):
    workers = [(pay, stack.url, payments(stack, 4, SMALL)) for _ in range(3)]

    *paid, watched = in_processes(*workers, (watch, stack.url, 50))

    assert paid == [{SignStatus.SIGNED}] * 3
    assert watched == {True}
    assert stack.coldcard.device.hsm.approvals == 12


def test_nobody_is_signed_for_on_anothers_password(stack):
    owner, borrower = in_processes(
        (pay, stack.url, payments(stack, 4, LARGE), CAROL),
        (pay, stack.url, payments(stack, 4, LARGE)),
    )

    assert (owner, borrower) == ({SignStatus.SIGNED}, {SignStatus.REJECTED})


def test_workers_with_one_totp_secret_cost_no_refusal(stack):
    paid = in_processes(*[(pay, stack.url, payments(stack, 1, LARGE), ALICE) for _ in range(2)])

    assert paid == [{SignStatus.SIGNED}] * 2
    assert stack.coldcard.device.hsm.refusals == 0


@pytest.mark.parametrize("stack", [True], ids=["priv_over_ux"], indirect=True)
async def test_a_cancelled_call_leaves_nothing_for_the_next(stack):
    for tenths in range(1, 9):
        async with BunkerClient(stack.url) as client:
            call = client.submit_psbt(stack.coldcard.psbt(LARGE), auth=CAROL)
            with suppress(TimeoutError):
                await asyncio.wait_for(call, tenths / 10)

        async with BunkerClient(stack.url) as client:
            result = await client.submit_psbt(stack.coldcard.psbt(LARGE))
        assert result.rule_reasons[1] == "need user(s) confirmation"


def test_the_next_caller_cleans_up_after_a_killed_one(stack):
    worker = SPAWN.Process(target=pay, args=(stack.url, payments(stack, 1, LARGE), CAROL))
    with SyncBunkerClient(stack.url) as monitor:
        worker.start()
        while not monitor.status().busy_signing:
            assert worker.is_alive()
            time.sleep(0.005)
    worker.kill()
    worker.join()

    assert pay(stack.url, payments(stack, 1, LARGE)) == {SignStatus.REJECTED}
    assert pay(stack.url, payments(stack, 1, SMALL)) == {SignStatus.SIGNED}
