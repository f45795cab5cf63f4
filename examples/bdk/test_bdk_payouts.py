"""The service against the fake, on coins that `bunker.fund` makes and its explorer knows."""

import asyncio

import pytest

from fake_bunker import policy, rule

bdk = pytest.importorskip("bdkpython")

from bdk_payouts import Payout, PayoutService  # noqa: E402

pytestmark = pytest.mark.asyncio

PAYEE = "tb1q0n7ckr4e3txt56n4z2jvuesj0t4gzz2l264ggx"


@pytest.fixture
def service(bunker, bunker_client):
    return PayoutService(bunker_client, bunker.descriptor())


def deposit(bunker, service, sats=100_000):
    funding = bunker.fund(service.deposit_address(), sats)
    service.see(funding)
    return funding


def received(bunker):
    """What the payee got: one amount for each distinct transaction that the explorer took."""
    script = bdk.Address(PAYEE, bdk.Network.TESTNET).script_pubkey().to_bytes()
    transactions = {str(tx.compute_txid()): tx for tx in map(bdk.Transaction, bunker.broadcasts)}
    outputs = [output for tx in transactions.values() for output in tx.output()]
    return [each.value.to_sat() for each in outputs if each.script_pubkey.to_bytes() == script]


async def test_a_payout_spends_the_change_of_the_one_before(bunker, service):
    deposit(bunker, service)
    assert await service.pay("a", PAYEE, 9_000) is Payout.PAID
    assert await service.pay("b", PAYEE, 8_000) is Payout.PAID
    assert received(bunker) == [9_000, 8_000]
    assert [payment.sats for payment in bunker.payments] == [9_000, 8_000]  # change is not counted
    assert 82_000 < service.wallet.balance().total.to_sat() < 83_000


async def test_payouts_at_the_same_time_take_different_coins(bunker, service):
    for _ in range(3):
        deposit(bunker, service)
    outcomes = await asyncio.gather(*(service.pay(invoice, PAYEE, 5_000) for invoice in "abc"))
    assert outcomes == [Payout.PAID] * 3
    assert received(bunker) == [5_000] * 3


@pytest.mark.bunker(firmware="6.6.0X")
async def test_a_taproot_wallet_pays_on_edge(bunker, bunker_client):
    service = PayoutService(bunker_client, bunker.descriptor("p2tr"))
    deposit(bunker, service)
    assert await service.pay("a", PAYEE, 9_000) is Payout.PAID
    assert received(bunker) == [9_000]


@pytest.mark.bunker(policy=policy(rule(max_amount=1_000)))
async def test_a_declined_payout_frees_its_coin_and_is_not_tried_again(bunker, service):
    deposit(bunker, service)
    assert await service.pay("a", PAYEE, 1_001) is Payout.DECLINED
    assert await service.pay("a", PAYEE, 1_001) is Payout.DECLINED
    assert await service.pay("b", PAYEE, 1_000) is Payout.PAID
    assert bunker.device.hsm.refusals == 1


async def test_a_double_spend_is_refused_and_the_payout_moves_to_another_coin(
    bunker, bunker_client, service
):
    funding = deposit(bunker, service)
    other_instance = PayoutService(bunker_client, bunker.descriptor())
    other_instance.see(funding)
    assert await other_instance.pay("theirs", PAYEE, 7_000) is Payout.PAID

    assert await service.pay("ours", PAYEE, 9_000) is Payout.IN_DOUBT
    assert bunker.payments[-1].signed
    assert received(bunker) == [7_000]

    service.see(bunker.broadcasts[0])
    assert await service.pay("ours", PAYEE, 9_000) is Payout.PAID
    assert received(bunker) == [7_000, 9_000]


async def test_a_broadcast_whose_answer_is_lost_is_found_on_the_chain(bunker, service):
    deposit(bunker, service)
    bunker.inject("lost_broadcast", at="after_broadcast")
    assert await service.pay("a", PAYEE, 9_000) is Payout.IN_DOUBT

    service.see(bunker.broadcasts[0])
    assert await service.pay("a", PAYEE, 9_000) is Payout.PAID
    assert received(bunker) == [9_000]
    assert bunker.device.hsm.approvals == 1


@pytest.mark.bunker_hazards(allow=["resubmitted_after_lost_answer"])
@pytest.mark.parametrize("point", ["broadcast", "after_broadcast"])
async def test_sending_a_lost_broadcast_again_pays_once_but_spends_budget_twice(
    bunker, service, point
):
    deposit(bunker, service)
    deposit(bunker, service)  # a new PSBT could take this coin, and pay a second time
    bunker.inject("lost_broadcast", at=point)
    assert await service.pay("a", PAYEE, 9_000) is Payout.IN_DOUBT
    assert await service.pay("a", PAYEE, 9_000) is Payout.PAID
    assert received(bunker) == [9_000]
    assert sum(bunker.device.hsm.spent) == 18_000


async def test_an_outage_signs_nothing_and_the_payout_is_made_later(bunker, service):
    deposit(bunker, service)
    bunker.inject("bad_gateway")
    assert await service.pay("a", PAYEE, 9_000) is Payout.UNSIGNED
    assert await service.pay("a", PAYEE, 9_000) is Payout.PAID
    assert received(bunker) == [9_000]
