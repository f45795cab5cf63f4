"""The service against the fake. `bunker` and `bunker_client` come from the installed plugin."""

import pytest
from payouts import Payout, PayoutService

from ckbunker_client import Totp
from fake_bunker import ALICE_SECRET, policy, rule

pytestmark = pytest.mark.asyncio


@pytest.fixture
def service(bunker, bunker_client):
    return PayoutService(bunker_client, bunker.psbt, Totp("alice", ALICE_SECRET))


async def test_small_and_large_payouts_are_broadcast(bunker, service):
    assert [await service.pay(str(sats), sats) for sats in (9_000, 50_000, 60_000)] == [
        Payout.PAID
    ] * 3
    assert len(bunker.broadcasts) == 3


@pytest.mark.bunker(policy=policy(rule(max_amount=100)))
async def test_a_declined_payout_is_not_tried_again(bunker, service):
    assert [await service.pay("a", 101), await service.pay("a", 101)] == [Payout.DECLINED] * 2
    assert bunker.device.hsm.refusals == 1


async def test_an_outage_is_retried(bunker, service):
    bunker.inject("bad_gateway")
    assert [await service.pay("a", 9_000), await service.pay("a", 9_000)] == [
        Payout.RETRY_LATER,
        Payout.PAID,
    ]


@pytest.mark.parametrize("fault", ["drop_after_sign", "lost_download", "garbled_frame"])
async def test_a_lost_answer_is_never_paid_twice(bunker, service, fault):
    bunker.inject(fault)
    assert [await service.pay("a", 9_000), await service.pay("a", 9_000)] == [
        Payout.NEEDS_A_HUMAN
    ] * 2
    assert len(bunker.broadcasts) == 1
