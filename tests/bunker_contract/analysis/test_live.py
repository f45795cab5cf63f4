"""Budgets and forecasts from a status, against what the fake then does."""

from random import Random

import pytest
from msgspec.structs import replace

from bunker_contract import loopback
from bunker_contract.analysis import Answer, budget_status, forecast_payment
from bunker_contract.analysis.live.tick_wrap import tick_wrap
from bunker_contract.analysis.requests.callers import Caller
from ckbunker_client import HsmStatus
from fake_bunker import TWO_TIER, Payment
from tests.common import PAYEES

DAY = 86_400
HIDDEN = TWO_TIER | {"priv_over_ux": True}
ALICE = Caller(("alice",))


async def status_after(*amounts, wait=0, **setup):
    async with loopback(**setup) as pair:
        for sats in amounts:
            await pair.client.submit_psbt(pair.psbt(sats))
        pair.bunker.advance(wait)
        return await pair.client.status(fresh=True)


def with_rules(*rules, **settings):
    return {"policy": {"rules": list(rules), "allow_sl": 13} | settings}


async def test_what_is_left_and_when_it_renews():
    result = budget_status(await status_after(9_000, 20_000, wait=400))
    assert [(each.rule, each.limit, each.left) for each in result.budgets] == [
        (1, 500_000, 500_000),
        (2, 50_000, 41_000),
    ]
    assert (result.unknown, result.renews_in) == (None, DAY - 400)
    assert (result.refusals_left, result.locker_reads_left) == (99, 12)
    untouched = budget_status(await status_after())
    assert (untouched.budgets[1].left, untouched.renews_in) == (50_000, None)


@pytest.mark.parametrize("firmware", ["4.2.0", "5.6.1", "6.6.0X"])
async def test_each_forecast_comes_true(firmware):
    random = Random(1)
    answers = set()
    async with loopback(firmware=firmware) as pair:
        for _ in range(25):
            sats = random.choice([9_000, 10_000, 10_001, 100_001])
            users = random.choice([[], [], [], ["alice"]])
            psbt = pair.psbt(sats)
            status = await pair.client.status()
            forecast = forecast_payment(status, random.choice([sats, psbt]), users=users)
            result = await pair.client.submit_psbt(psbt, auth=[*map(pair.credential, users)])
            hsm = pair.bunker.device.hsm
            assert (bool(forecast), forecast.rule) == (bool(result), hsm.last_rule)
            assert result or forecast.reason == hsm.last_refusal
            answers.add(forecast.answer)
    assert answers == {Answer.YES, Answer.NO}


async def test_a_no_says_with_whom_and_when():
    status = await status_after(*[10_000] * 5, wait=100)
    forecast = forecast_payment(status, 1_000)
    assert (forecast.answer, forecast.approvers, forecast.retry_in) == ("no", (ALICE,), DAY - 100)
    assert forecast_payment(status, 20_000).retry_in is None
    assert forecast_payment(status, 100_001).approvers == ()
    assert forecast_payment(await status_after(), 1_000).approvers == (Caller(),)


async def test_a_user_whom_the_device_does_not_know_spoils_any_payment():
    forecast = forecast_payment(await status_after(), 1_000, users=["alcie"])
    assert (forecast.answer, forecast.reason) == ("no", "the device has no user 'alcie'")


@pytest.mark.parametrize(
    ("payment", "address", "cause"),
    [(-1, "", "negative"), (1, "tb1qtypo", "not a Bitcoin address"), (b"", PAYEES[0], "its own")],
)
async def test_a_bad_payment(payment, address, cause):
    with pytest.raises(ValueError, match=cause):
        forecast_payment(await status_after(), payment, address=address)


async def test_a_period_that_may_have_ended_since_is_unknown():
    status = await status_after(*[10_000] * 5, wait=DAY - 15)
    assert "may have ended" in forecast_payment(status, 1_000).reason
    assert forecast_payment(status, 1_000).answer is Answer.UNKNOWN
    assert forecast_payment(status, 1_000, age=14).answer is Answer.NO


async def test_a_payment_under_way_may_take_the_budget():
    forecast = forecast_payment(replace(await status_after(), busy_signing=True), 1_000)
    assert (forecast.answer, "another payment" in forecast.reason) == ("unknown", True)


async def test_a_hidden_policy_is_believed_by_its_hash_and_its_spending_is_unknown():
    status = await status_after(policy=HIDDEN)
    other = HIDDEN | {"period": 60}
    assert "none was given" in budget_status(status).unknown
    assert "not that of the given one" in budget_status(status, other).unknown
    assert budget_status(status, other, pinned=[status.hsm.policy_hash]).budgets
    result = budget_status(status, HIDDEN)
    assert [(each.limit, each.left) for each in result.budgets] == [(500_000, None), (50_000, None)]
    assert "hides its spending" in result.unknown
    assert forecast_payment(status, 10_001).answer is Answer.UNKNOWN
    assert forecast_payment(status, 10_001, policy=HIDDEN).answer is Answer.NO
    assert forecast_payment(status, 10_000, policy=HIDDEN).answer is Answer.UNKNOWN


@pytest.mark.parametrize(
    ("rule", "firmware", "answer", "words"),
    [
        ({"max_amount": 5_000}, "5.6.1", "yes", "rule #1"),
        ({"max_amount": 5_000}, "4.2.0", "unknown", "has no hash"),
        ({"max_amount": 0}, "5.6.1", "unknown", "a cap of 0 is not in the hash"),
        ({}, "5.6.1", "unknown", "a cap of 0 is not in the hash"),
        ({"max_amount": 0, "local_conf": True}, "5.6.1", "no", "local operator"),
    ],
)
async def test_a_hidden_policy_without_budgets(rule, firmware, answer, words):
    setup = with_rules(rule, priv_over_ux=True)
    forecast = forecast_payment(await status_after(firmware=firmware, **setup), 1_000, **setup)
    assert (forecast.answer, words in forecast.reason) == (answer, True)


async def test_a_hash_proves_a_policy_to_which_ckbunker_added_its_locker_reads():
    saved_copy = {key: value for key, value in HIDDEN.items() if key not in ("set_sl", "allow_sl")}
    status = await status_after(policy=saved_copy | {"allow_sl": 13})
    assert [each.limit for each in budget_status(status, saved_copy).budgets] == [500_000, 50_000]


async def test_a_hash_does_not_rule_out_a_budget_of_zero():
    believed = with_rules({"max_amount": 5_000}, period=60, priv_over_ux=True)
    running = with_rules({"max_amount": 5_000, "per_period": 0}, period=60, priv_over_ux=True)
    async with loopback(**running) as pair:
        forecast = forecast_payment(await pair.client.status(), 1_000, **believed)
        assert not await pair.client.submit_psbt(pair.psbt(1_000))
    assert (forecast.answer, forecast.approvers) == ("unknown", ())
    assert "a cap of 0 is not in the hash" in forecast.reason


async def test_a_hidden_device_may_not_have_a_user_whom_no_rule_names():
    setup = with_rules({"max_amount": 5_000}, priv_over_ux=True)
    forecast = forecast_payment(await status_after(**setup), 1_000, users=["alcie"], **setup)
    assert (forecast.answer, "no rule names 'alcie'" in forecast.reason) == ("unknown", True)


async def test_an_amount_alone_does_not_answer_for_a_whitelist_or_a_shape():
    async with loopback(**with_rules({"whitelist": PAYEES[:1]})) as pair:
        status = await pair.client.status()
        assert "give the address" in forecast_payment(status, 1_000).reason
        answers = [forecast_payment(status, 1_000, address=each).answer for each in PAYEES[:2]]
        assert answers == ["yes", "no"]
    async with loopback(**with_rules({"min_pct_self_transfer": 90})) as pair:
        status = await pair.client.status()
        assert "give the PSBT" in forecast_payment(status, 1_000, address=PAYEES[0]).reason
        psbts = [pair.psbt(sats, change=[90_000]) for sats in (1_000, 9_800, 20_000)]
        assert [forecast_payment(status, each).answer for each in psbts] == ["yes", "unknown", "no"]


async def test_a_psbt_that_no_rule_would_see():
    async with loopback() as pair:
        status = await pair.client.status()
        assert (
            "key path of wallet"
            in forecast_payment(status, pair.psbt(1, flaw="other_wallet")).reason
        )
        big = forecast_payment(status, pair.psbt([Payment(1)] * 500))
        assert (big.answer, "too big" in big.reason) == ("no", True)
        taproot = pair.psbt(1_000, wallet="p2tr")
        assert "depends on the firmware" in forecast_payment(status, taproot).reason
        assert forecast_payment(status, taproot, firmware="6.6.0X")
        assert forecast_payment(status, taproot, firmware="5.6.1").answer is Answer.NO


async def test_a_device_that_cannot_answer():
    status = await status_after()

    def forecast(**hsm):
        return forecast_payment(replace(status, hsm=replace(status.hsm, **hsm)), 1_000)

    assert "lost its device" in budget_status(replace(status, connected=False)).unknown
    assert "not in HSM mode" in forecast(active=False).reason
    assert "not in words" in forecast(summary="Anything goes").reason
    assert "other rules" in forecast(has_spent=(1,)).reason
    assert "no card" in forecast(last_refusal="Could not log details, and must_log is set").reason
    assert "credentials wait" in forecast(pending_auth=1).reason
    assert (forecast(refusals=99).answer, forecast(refusals=100).answer) == ("yes", "no")


async def test_a_period_that_crossed_the_tick_wrap_does_not_renew():
    async with loopback(hardware=True) as pair:
        pair.bunker.advance(12 * DAY)
        before = budget_status(await pair.client.status(fresh=True))
        assert "wraps within 10 h 15 min" in before.wrap.warning
        for _ in range(5):
            await pair.client.submit_psbt(pair.psbt(10_000))
        pair.bunker.advance(2 * DAY)
        status = await pair.client.status(fresh=True)
    assert (budget_status(status).wrap.stuck, budget_status(status).renews_in) == (True, None)
    forecast = forecast_payment(status, 1_000)
    assert (forecast.answer, forecast.retry_in) == ("no", None)
    assert "until a reboot" in forecast.warning


@pytest.mark.parametrize(
    ("hsm", "within", "words"),
    [
        ({"uptime": 100}, 1_073_641, None),
        ({"uptime": -90_000}, 90_000, "wraps within 1 d 1 h"),
        ({"uptime": -90_001}, 90_001, None),
        ({"uptime": 2_147_484}, None, "has wrapped"),
        ({"uptime": 1_500_000}, None, None),
        ({"uptime": 100, "period_ends": 3_600}, 1_073_641, None),
        ({"uptime": 100, "period_ends": 3_601}, None, "will not renew"),
        ({"uptime": -1, "period": None}, None, None),
    ],
)
def test_tick_wrap(hsm, within, words):
    wrap = tick_wrap(HsmStatus(**{"period": 60} | hsm))
    assert (wrap.within and int(wrap.within)) == within
    assert words in wrap.warning if words else wrap.warning is None
